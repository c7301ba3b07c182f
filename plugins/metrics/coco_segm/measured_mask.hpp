#pragma once

#include "toolkit/sdk/object_masks.hpp"

namespace coco_segm {

struct MeasuredMask {
  explicit MeasuredMask(tk::ObjectMask pixels = {})
      : mask(std::move(pixels)), bounds(mask.bounds()), area(static_cast<double>(mask.area())) {}

  tk::ObjectMask mask;
  tk::Box bounds;
  double area;
};

/// Intersection over union; for a crowd, over the detection's own area.
inline double overlap(const MeasuredMask& found, const MeasuredMask& truth, bool is_crowd) {
  if (intersection(found.bounds, truth.bounds).empty()) return 0;
  const auto shared = static_cast<double>(shared_area(found.mask, truth.mask));
  return shared / (is_crowd ? found.area : found.area + truth.area - shared);
}

}  // namespace coco_segm
