// An object's shape as label files give it.
#pragma once

#include <string>
#include <vector>

#include "toolkit/sdk/object_masks.hpp"

namespace common {

/// x and y of each corner in turn.
using Polygon = std::vector<double>;

/// The largest width and height of an image whose masks are made.
constexpr int64_t kMostMaskSide = 1 << 20;

/// All that any of the polygons and the run lengths cover.
struct Outline {
  std::vector<Polygon> polygons{};
  std::string counts{};  ///< As COCO compresses run lengths.
  tk::Size size{};       ///< Of the image that `counts` describe.

  /// A polygon of fewer than three corners covers nothing, and is not kept. Throws for one with
  /// half a corner.
  void add(Polygon polygon);

  bool empty() const { return polygons.empty() && counts.empty(); }
  /// Whether it is an upright rectangle, which is how many tools write a mere box.
  bool is_box() const;
  /// Throws for bad run lengths.
  tk::Box bounds() const;

  /// Polygons cover the same pixels as in pycocotools. Throws for run lengths that are not of such
  /// an image.
  tk::ObjectMask mask(tk::Size image) const;
  /// The same, transposed, which takes less work.
  tk::ObjectMask columns(tk::Size image) const;
};

}  // namespace common
