#pragma once

#include <optional>

#include "common/instances/object_masks.hpp"

namespace common {

/// Cuts the sample's objects to the window, and drops the objects of which too little is left.
inline void cut_objects(tk::Record& sample, const tk::Box& window) {
  // An object that has been cut is kept while this much of its area shows, and this many pixels.
  constexpr double kLeastShown = 0.25;
  constexpr double kLeastPixels = 2;
  std::optional<std::vector<int64_t>> kept;
  for (tk::Field& field : sample.fields()) {
    if (field.role != TK_ROLE_BOXES) continue;
    const std::vector<tk::Box> former = tk::to_boxes(field.tensor);
    const std::vector<tk::Box> boxes = boxes_within(sample, former, window);
    std::vector<int64_t> rows;
    for (int64_t i = 0; i < std::ssize(boxes); ++i) {
      const double whole = former[i].area();
      const tk::Box& cut = boxes[i];
      const bool is_whole = cut.area() > 0.99 * whole;
      if (is_whole || (cut.area() >= kLeastShown * whole &&
                       std::min(cut.width(), cut.height()) >= kLeastPixels))
        rows.push_back(i);
    }
    if (!kept) kept = rows;
    field.tensor = tk::to_tensor(boxes);
    sample.set(field);
  }
  clip_object_masks(sample, window);
  if (kept) tk::keep_objects(sample, *kept);
}

}  // namespace common
