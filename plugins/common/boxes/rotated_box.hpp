#pragma once

#include <cmath>
#include <numbers>

#include "toolkit/sdk/geometry.hpp"

namespace common {

/// The upright hull of a box that is turned about its centre. The hull's corners may pass the
/// image's edge while the object does not, so it is clipped to `width` and `height`, if those are
/// known. A box that is inverted, empty or outside stays so, for the checks that follow.
inline tk::Box rotated_hull(const tk::Box& box, double degrees, double width, double height) {
  if (degrees == 0 || box.empty()) return box;
  const double cosine = std::abs(std::cos(degrees * std::numbers::pi / 180));
  const double sine = std::abs(std::sin(degrees * std::numbers::pi / 180));
  const tk::Box hull =
      tk::Box::centered(box.center_x(), box.center_y(), box.width() * cosine + box.height() * sine,
                        box.width() * sine + box.height() * cosine);
  const tk::Box inside = intersection(hull, {0, 0, width, height});
  return inside.empty() ? hull : inside;
}

}  // namespace common
