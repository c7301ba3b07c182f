#include "host/infer/map_back.hpp"

#include <ATen/ops/affine_grid_generator.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/grid_sampler.h>
#include <ATen/ops/tensor.h>

#include "host/base/error.hpp"
#include "host/infer/map_classes.hpp"
#include "host/infer/map_objects.hpp"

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

at::IntArrayRef image_size(const Record& record, const Field& predicted) {
  const Field* image = record.image();
  const int64_t rank = predicted.tensor.dim();
  if (image == nullptr || image->tensor.dim() != rank || rank < 3 || rank > 4) {
    throw Failure("cannot map '{}' back: it and its image must have channels and 2 or 3 axes",
                  predicted.name);
  }
  return image->tensor.sizes().slice(1);
}

at::IntArrayRef plane_size(const Record& record, const Field& predicted) {
  const Field* image = record.image();
  if (image == nullptr || image->tensor.dim() != 3)
    throw Failure("cannot map '{}' back: objects' masks need an image of 2 axes", predicted.name);
  return image->tensor.sizes().slice(1);
}

/// From the square or cube of -1 to 1, in which grids are given, to an image's pixels.
at::Tensor from_unit_box(at::IntArrayRef size) {
  const int64_t axes = std::ssize(size);
  at::Tensor matrix = at::eye(axes + 1, at::kDouble);
  for (int64_t axis = 0; axis < axes; ++axis) {
    const double half = static_cast<double>(size[axes - 1 - axis]) / 2;
    matrix[axis][axis].fill_(half);
    matrix[axis][axes].fill_(half);
  }
  return matrix;
}

/// A picture is taken for a volume of one plane.
at::Tensor resample_mask(const at::Tensor& mask, const at::Tensor& to_mask, at::IntArrayRef to) {
  if (to.size() == 3) return resample_classes(mask, to_mask, to);
  const at::Tensor without_z = at::eye(4, at::kDouble).index_select(0, at::tensor({0, 1, 3}));
  return resample_classes(mask.unsqueeze(1), without_z.t().matmul(to_mask).matmul(without_z),
                          {1, to[0], to[1]})
      .squeeze(1);
}

at::Tensor resample(const Field& field, const at::Tensor& affine, at::IntArrayRef from,
                    at::IntArrayRef to) {
  constexpr int64_t kLinear = 0;
  constexpr int64_t kRepeatEdges = 1;
  const at::Tensor to_unit = affine.matmul(from_unit_box(from)).inverse();
  if (holds_classes(field)) {
    return resample_mask(field.tensor, from_unit_box(field.tensor.sizes().slice(1)).matmul(to_unit),
                         to);
  }
  std::vector<int64_t> shape = to.vec();
  shape.insert(shape.begin(), {1, 1});
  const at::Tensor theta = to_unit.matmul(from_unit_box(to)).slice(0, 0, -1).unsqueeze(0);
  const at::Tensor grid =
      at::affine_grid_generator(theta.to(at::kFloat), shape, /*align_corners=*/false);
  return at::grid_sampler(field.tensor.unsqueeze(0).to(at::kFloat), grid, kLinear, kRepeatEdges,
                          /*align_corners=*/false)[0]
      .to(field.tensor.scalar_type());
}

}  // namespace

Record map_back(Record prediction, const Record& sample, const Record& source) {
  const int64_t side = sample.image() != nullptr && sample.image()->tensor.dim() == 4 ? 4 : 3;
  const Field* to_source = sample.find("to_source");
  const at::Tensor affine =
      to_source != nullptr ? to_source->tensor.to(at::kDouble) : at::eye(side, at::kDouble);
  if (affine.sizes() != at::IntArrayRef{side, side}) {
    throw Failure("to_source must have the shape [{0}, {0}], not {1}", side,
                  c10::str(affine.sizes()));
  }
  for (Field& field : prediction.fields) {
    if (field.role == TK_ROLE_BOXES) {
      field.tensor = move_boxes(field.tensor, affine);
    } else if (field.role == TK_ROLE_KEYPOINTS) {
      field.tensor = move_keypoints(field.tensor, affine);
    } else if (field.role == TK_ROLE_OBJECT_MASKS) {
      field.tensor = map_object_masks(field.tensor, affine, plane_size(sample, field),
                                      plane_size(source, field));
    } else if (is_dense(field)) {
      field.tensor = resample(field, affine, image_size(sample, field), image_size(source, field));
    }
  }
  return prediction;
}

Record joined_objects(const std::vector<Record>& parts) {
  Record prediction = parts.front();
  if (parts.size() == 1) return prediction;
  for (Field& field : prediction.fields) {
    std::vector<at::Tensor> tensors;
    int64_t earlier = 0;
    for (const Record& part : parts) {
      const Field* const own = part.find(field.name);
      const Field* const boxes = part.with_role(TK_ROLE_BOXES);
      if (own == nullptr || field.role == TK_ROLE_PLAIN || is_dense(field) ||
          (field.role == TK_ROLE_OBJECT_MASKS && boxes == nullptr)) {
        throw Failure(
            "cannot join '{}' over the several samples of one source: it has no row for each "
            "object",
            field.name);
      }
      tensors.push_back(own->tensor);
      if (field.role != TK_ROLE_OBJECT_MASKS) continue;
      tensors.back() = own->tensor.clone();
      tensors.back().select(1, 0).add_(std::exchange(earlier, earlier + boxes->tensor.size(0)));
    }
    field.tensor = at::cat(tensors);
  }
  return prediction;
}

}  // namespace toolkit
