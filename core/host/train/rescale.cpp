#include "host/train/rescale.hpp"

#include <cmath>

#include <ATen/ops/_upsample_nearest_exact2d.h>
#include <ATen/ops/upsample_bilinear2d.h>

#include "host/base/error.hpp"
#include "host/ops/deferred.hpp"

namespace toolkit {
namespace {

/// Multiplies the columns by the factors. A tensor of these would have to be uploaded.
at::Tensor stretched(const at::Tensor& points, std::initializer_list<double> factors) {
  const at::Tensor wide = points.to(at::kDouble, /*non_blocking=*/false, /*copy=*/true);
  int64_t column = 0;
  for (const double factor : factors) wide.select(-1, column++).mul_(factor);
  return wide.to(at::kFloat);
}

void rescale_fields(Record& batch, double scale, int64_t multiple) {
  // A partition in the middle of a pipeline gets no fields.
  if (scale == 1 || batch.fields.empty()) return;
  const Field* const image = batch.image();
  if (image == nullptr || image->tensor.dim() != 4) {
    throw InputError("train.scales needs batches of two-dimensional images");
  }
  const auto ratio = [&, sizes = image->tensor.sizes().vec()](int64_t axis) {
    return static_cast<double>(scaled_size(sizes[axis], scale, multiple)) /
           static_cast<double>(sizes[axis]);
  };
  const double x = ratio(3);
  const double y = ratio(2);

  for (Field& field : batch.fields) {
    at::Tensor& tensor = field.tensor;
    if (field.role == TK_ROLE_BOXES) {
      tensor = stretched(tensor, {x, y, x, y});
    } else if (field.role == TK_ROLE_KEYPOINTS) {
      tensor = stretched(tensor, {x, y});
    } else if (is_dense(field)) {
      const std::array<int64_t, 2> size{std::llround(static_cast<double>(tensor.size(2)) * y),
                                        std::llround(static_cast<double>(tensor.size(3)) * x)};
      const at::Tensor values = materialized(tensor).to(at::kFloat);
      tensor =
          (holds_classes(field) ? at::_upsample_nearest_exact2d(values, size)
                                : at::upsample_bilinear2d(values, size, /*align_corners=*/true))
              .to(tensor.scalar_type());
    }
  }
}

}  // namespace

int64_t scaled_size(int64_t size, double scale, int64_t multiple) {
  const double units = static_cast<double>(size) * scale / static_cast<double>(multiple);
  return multiple * std::max<int64_t>(std::llrint(units), 1);
}

Batch rescale(Batch batch, double scale, int64_t multiple) {
  rescale_fields(batch.record, scale, multiple);
  if (batch.on_device) rescale_fields(*batch.on_device, scale, multiple);
  return batch;
}

}  // namespace toolkit
