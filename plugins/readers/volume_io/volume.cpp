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

Point cross(const Point& a, const Point& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

double dot(const Point& a, const Point& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

Point normalized(const Point& vector) {
  const double length = std::sqrt(dot(vector, vector));
  return {vector[0] / length, vector[1] / length, vector[2] / length};
}

Point column_of(const Matrix& matrix, size_t axis) {
  return {matrix.rows[0][axis], matrix.rows[1][axis], matrix.rows[2][axis]};
}

void set_column(Matrix& matrix, size_t axis, const Point& vector, double factor) {
  for (size_t i = 0; i < 3; ++i) matrix.rows[i][axis] = vector[i] * factor;
}

}  // namespace volume_io
