#include "host/infer/map_back.hpp"

#include <ATen/ops/cat.h>
#include <ATen/ops/tensor.h>

#include "host/base/error.hpp"

namespace toolkit {
namespace {

/// `points` are [..., 2], and `affine` is [3, 3].
at::Tensor move_points(const at::Tensor& points, const at::Tensor& affine) {
  const at::Tensor rows = affine.slice(0, 0, 2);
  return points.to(at::kDouble).matmul(rows.slice(1, 0, 2).t()).add(rows.select(1, 2));
}

/// The bounds of the moved corners.
at::Tensor move_boxes(const at::Tensor& boxes, const at::Tensor& affine) {
  const at::Tensor corners = boxes.index_select(1, at::tensor({0, 1, 2, 1, 0, 3, 2, 3}));
  const at::Tensor moved = move_points(corners.reshape({boxes.size(0), 4, 2}), affine);
  return at::cat({moved.amin(1), moved.amax(1)}, 1).to(at::kFloat);
}

at::Tensor move_keypoints(const at::Tensor& keypoints, const at::Tensor& affine) {
  const at::Tensor moved = move_points(keypoints.slice(-1, 0, 2), affine);
  return at::cat({moved.to(at::kFloat), keypoints.slice(-1, 2).to(at::kFloat)}, -1);
}

}  // namespace

Record map_back(Record prediction, const Record& sample) {
  const Field* to_source = sample.find("to_source");
  if (to_source == nullptr) return prediction;
  if (to_source->tensor.sizes() != at::IntArrayRef{3, 3}) {
    throw Failure("to_source must have the shape [3, 3], not {}",
                  c10::str(to_source->tensor.sizes()));
  }
  const at::Tensor affine = to_source->tensor.to(at::kDouble);
  for (Field& field : prediction.fields) {
    if (field.role == TK_ROLE_BOXES) {
      field.tensor = move_boxes(field.tensor, affine);
    } else if (field.role == TK_ROLE_KEYPOINTS) {
      field.tensor = move_keypoints(field.tensor, affine);
    } else if (field.role != TK_ROLE_PLAIN && field.role != TK_ROLE_PER_OBJECT) {
      throw Failure("cannot map '{}' back to its source: only boxes and keypoints can be",
                    field.name);
    }
  }
  return prediction;
}

}  // namespace toolkit
