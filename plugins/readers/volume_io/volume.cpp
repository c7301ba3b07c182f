#include "volume.hpp"

#include "toolkit/sdk/ops.hpp"

namespace volume_io {

using common::Matrix;
using common::Point;

void require_voxel_count(double count, const fs::path& file) {
  if (count < 1) throw tk::BadInput(file.string(), ": its header gives no voxels");
  if (count > 0x1p31) {
    throw tk::BadInput(file.string(), ": it has more than 2^31 voxels, counting every channel, ",
                       "which is the limit; crop or resample it");
  }
}

Matrix world_from_centers(const Matrix& centers, const fs::path& file) {
  const Point origin = column_of(centers, 3);
  if (!std::isnormal(centers.determinant()) || !std::isfinite(dot(origin, origin))) {
    throw tk::BadInput(
        file.string(),
        ": its header gives a spacing of 0, axes that coincide, or no finite origin");
  }
  return centers * Matrix::translation({-0.5, -0.5, -0.5});
}

tk::Tensor channels_first(const tk::Tensor& values, const tk::Shape& shape) {
  const tk::Tensor moved = permute(reshape(values, shape), {0, 4, 1, 2, 3});
  return reshape(reshape(moved, {-1}), {-1, shape[1], shape[2], shape[3]});
}

}  // namespace volume_io
