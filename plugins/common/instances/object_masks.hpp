// The masks of a record's objects, and what is left of them in a part of their image.
#pragma once

#include "toolkit/sdk/geometry.hpp"

namespace common {

/// The masks of the sample's objects; empty ones if it has none.
inline std::vector<tk::ObjectMask> masks_of(const tk::Record& sample, int64_t objects) {
  for (const tk::Field& field : sample.fields()) {
    if (field.role == TK_ROLE_OBJECT_MASKS) return to_object_masks(field.tensor, objects);
  }
  return std::vector<tk::ObjectMask>(objects);
}

inline void write_masks(tk::Record& record, const std::vector<tk::ObjectMask>& masks) {
  record.set("masks", to_tensor(masks), TK_ROLE_OBJECT_MASKS);
}

/// The pixels whose centres lie in the box.
inline tk::ObjectMask filled(const tk::Box& box) {
  return tk::ObjectMask{{{0, 0, 1}}}.moved({box.width(), box.height(), box.x0, box.y0});
}

/// The sample's `boxes`, cut to the window. Where that cuts an object's mask, its box shrinks to
/// what is left of the mask, which may be nothing.
inline std::vector<tk::Box> boxes_within(const tk::Record& sample, std::vector<tk::Box> boxes,
                                         const tk::Box& window) {
  const std::vector<tk::ObjectMask> masks = masks_of(sample, std::ssize(boxes));
  for (size_t i = 0; i < boxes.size(); ++i) {
    const tk::ObjectMask left = masks[i].clipped(window);
    boxes[i] = intersection(boxes[i], left == masks[i] ? window : left.bounds());
  }
  return boxes;
}

inline void clip_object_masks(tk::Record& sample, const tk::Box& window) {
  tk::change_object_masks(sample, [&](const tk::ObjectMask& mask) { return mask.clipped(window); });
}

}  // namespace common
