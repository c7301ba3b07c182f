// What a transform that moves pixels in two dimensions has to do besides.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "toolkit/sdk/box.hpp"
#include "toolkit/sdk/node.hpp"
#include "toolkit/sdk/object_masks.hpp"
#include "toolkit/sdk/ops.hpp"
#include "toolkit/sdk/record.hpp"

namespace tk {

inline std::vector<Box> to_boxes(const Tensor& tensor) {
  const auto values = tensor.values<float>();
  std::vector<Box> boxes;
  for (size_t i = 0; i + 3 < values.size(); i += 4) {
    boxes.push_back({values[i], values[i + 1], values[i + 2], values[i + 3]});
  }
  return boxes;
}

inline Tensor to_tensor(const std::vector<Box>& boxes) {
  std::vector<float> values;
  for (const Box& box : boxes) {
    for (const double edge : {box.x0, box.y0, box.x1, box.y1})
      values.push_back(static_cast<float>(edge));
  }
  return Tensor::from(values, {std::ssize(boxes), 4});
}

/// Whether the field has a value for each pixel: an image, a mask or a heatmap.
inline bool is_dense(const Field& field) {
  return field.role == TK_ROLE_IMAGE || field.role == TK_ROLE_MASK || field.role == TK_ROLE_HEATMAP;
}

/// Whether its values are class ids, which must not be blended.
inline bool holds_classes(const Field& field) {
  const tk_dtype dtype = field.tensor.dtype();
  return field.role == TK_ROLE_MASK && dtype != TK_FLOAT32 && dtype != TK_FLOAT64;
}

/// Of the sample's first image.
inline Size image_size(const Record& sample) {
  for (const Field& field : sample.fields()) {
    if (field.role == TK_ROLE_IMAGE && field.tensor.rank() == 3) {
      return {field.tensor.size(1), field.tensor.size(2)};
    }
  }
  throw BadInput(
      "it needs an image of the shape [channels, height, width], and the sample has none");
}

/// A list of one size, or of height and width, called `what` in errors.
inline Size parse_size(const Node& list, const char* what) {
  const std::vector<int64_t> sizes = list.list<int64_t>();
  if (sizes.empty() || sizes.size() > 2)
    throw BadInput(what, " must be one size, or height and width");
  return {sizes.front(), sizes.back()};
}

/// Updates the sample's "to_source", given the map from its new coordinates to its former ones.
inline void extend_to_source(Record& sample, const Affine& to_former) {
  std::vector<double> matrix{1, 0, 0, 0, 1, 0, 0, 0, 1};
  if (sample.has("to_source")) {
    const auto old = sample["to_source"].values<double>();
    if (old.size() != matrix.size()) throw BadInput("it works only in two dimensions");
    matrix.assign(old.begin(), old.end());
  }
  for (const size_t row : {0, 3}) {
    const double x = std::exchange(matrix[row], 0);
    const double y = std::exchange(matrix[row + 1], 0);
    for (size_t i = 0; i < 3; ++i) matrix[row + i] += x * to_former[i] + y * to_former[3 + i];
  }
  sample.set("to_source", Tensor::from(matrix, {3, 3}));
}

namespace detail {

inline Tensor move_boxes(const Tensor& tensor, const AxisMap& map) {
  std::vector<Box> boxes = to_boxes(tensor);
  for (Box& box : boxes) {
    box = Box::centered(map.scale_x * box.center_x() + map.shift_x,
                        map.scale_y * box.center_y() + map.shift_y,
                        std::abs(map.scale_x) * box.width(), std::abs(map.scale_y) * box.height());
  }
  return to_tensor(boxes);
}

inline Tensor move_keypoints(const Tensor& keypoints, const AxisMap& map) {
  return to(keypoints * Tensor::from<double>({map.scale_x, map.scale_y, 1}) +
                Tensor::from<double>({map.shift_x, map.shift_y, 0}),
            TK_FLOAT32);
}

}  // namespace detail

/// Replaces each object's mask in the sample with `change(mask)`.
template <class Change>
void change_object_masks(Record& sample, Change change) {
  for (Field& field : sample.fields()) {
    if (field.role != TK_ROLE_OBJECT_MASKS) continue;
    std::vector<ObjectMask> masks = to_object_masks(field.tensor);
    for (ObjectMask& mask : masks) mask = change(mask);
    field.tensor = to_tensor(masks);
    sample.set(field);
  }
}

/// Moves the sample's boxes, keypoints and objects' masks, and updates its "to_source".
inline void move_geometry(Record& sample, const AxisMap& map) {
  for (Field& field : sample.fields()) {
    if (field.role == TK_ROLE_BOXES) field.tensor = detail::move_boxes(field.tensor, map);
    if (field.role == TK_ROLE_KEYPOINTS) field.tensor = detail::move_keypoints(field.tensor, map);
    sample.set(field);
  }
  change_object_masks(sample, [&](const ObjectMask& mask) { return mask.moved(map); });
  extend_to_source(sample, {1 / map.scale_x, 0, -map.shift_x / map.scale_x, 0, 1 / map.scale_y,
                            -map.shift_y / map.scale_y});
}

/// Keeps those objects, in that order, in every field that has something for each.
inline void keep_objects(Record& sample, const std::vector<int64_t>& rows) {
  const Tensor index = Tensor::from(rows);
  for (Field& field : sample.fields()) {
    if (field.role == TK_ROLE_OBJECT_MASKS && field.tensor.dtype() == TK_INT32) {
      const std::vector<ObjectMask> masks = to_object_masks(field.tensor);
      std::vector<ObjectMask> kept;
      kept.reserve(rows.size());
      for (const int64_t row : rows)
        kept.push_back(row < std::ssize(masks) ? masks[row] : ObjectMask());
      field.tensor = to_tensor(kept);
    } else if (field.role == TK_ROLE_BOXES || field.role == TK_ROLE_KEYPOINTS ||
               field.role == TK_ROLE_PER_OBJECT || field.role == TK_ROLE_OBJECT_MASKS) {
      field.tensor = index_select(field.tensor, 0, index);
    }
    sample.set(field);
  }
}

/// Throws, with the nearest sizes that would do, unless those of the input are multiples of it.
inline void require_input_multiple(const Node& description, int64_t stride) {
  const Size size = parse_size(description["input_size"], "input_size");
  for (const int64_t side : {size.height, size.width}) {
    if (side % stride == 0) continue;
    const int64_t below = side / stride * stride;
    throw BadInput("input_size must be a multiple of ", stride, ", and ", side, " is not; use ",
                   below > 0 ? concat(below, " or ") : "", below + stride);
  }
}

}  // namespace tk
