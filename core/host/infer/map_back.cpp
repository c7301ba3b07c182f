#include "host/infer/map_back.hpp"

#include <ATen/ops/affine_grid_generator.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/grid_sampler.h>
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

/// Height and width.
at::IntArrayRef image_size(const Record& record, const Field& predicted) {
  const auto image = std::ranges::find(record.fields, TK_ROLE_IMAGE, &Field::role);
  if (image == record.fields.end() || image->tensor.dim() != 3 || predicted.tensor.dim() != 3) {
    throw Failure("cannot map '{}' back: it and its image must be [channels, height, width]",
                  predicted.name);
  }
  return image->tensor.sizes().slice(1);
}

/// From the square of -1 to 1, in which grids are given, to an image's pixels.
at::Tensor from_unit_square(at::IntArrayRef size) {
  const double x = static_cast<double>(size[1]) / 2;
  const double y = static_cast<double>(size[0]) / 2;
  return at::tensor({x, 0.0, x, 0.0, y, y, 0.0, 0.0, 1.0}, at::kDouble).reshape({3, 3});
}

at::Tensor resample(const Field& field, const at::Tensor& affine, at::IntArrayRef from,
                    at::IntArrayRef to) {
  constexpr int64_t kBilinear = 0;
  constexpr int64_t kNearest = 1;
  constexpr int64_t kRepeatEdges = 1;
  const at::Tensor theta =
      affine.matmul(from_unit_square(from)).inverse().matmul(from_unit_square(to));
  const at::Tensor grid =
      at::affine_grid_generator(theta.slice(0, 0, 2).unsqueeze(0).to(at::kFloat),
                                {1, 1, to[0], to[1]}, /*align_corners=*/false);
  return at::grid_sampler(field.tensor.unsqueeze(0).to(at::kFloat), grid,
                          holds_classes(field) ? kNearest : kBilinear, kRepeatEdges,
                          /*align_corners=*/false)[0]
      .to(field.tensor.scalar_type());
}

}  // namespace

Record map_back(Record prediction, const Record& sample, const Record& source) {
  const Field* to_source = sample.find("to_source");
  const at::Tensor affine =
      to_source != nullptr ? to_source->tensor.to(at::kDouble) : at::eye(3, at::kDouble);
  if (affine.sizes() != at::IntArrayRef{3, 3}) {
    throw Failure("to_source must have the shape [3, 3], not {}", c10::str(affine.sizes()));
  }
  for (Field& field : prediction.fields) {
    if (field.role == TK_ROLE_BOXES) {
      field.tensor = move_boxes(field.tensor, affine);
    } else if (field.role == TK_ROLE_KEYPOINTS) {
      field.tensor = move_keypoints(field.tensor, affine);
    } else if (is_dense(field)) {
      field.tensor = resample(field, affine, image_size(sample, field), image_size(source, field));
    }
  }
  return prediction;
}

}  // namespace toolkit
