#include "common/volumes/nonzero_mask.hpp"

#include <queue>

#include "common/volumes/grid.hpp"

namespace common {

std::vector<uint8_t> nonzero_mask(const tk::Tensor& image) {
  const common::Extent extent = common::extent_of(image);
  const common::Extent strides{1, extent[0], extent[0] * extent[1]};
  const int64_t voxels = common::voxel_count(extent);
  const auto values = image.values<float>();
  std::vector<uint8_t> inside(voxels, 1);
  std::queue<int64_t> outside;
  const auto reach = [&](int64_t voxel) {
    if (inside[voxel] == 0) return;
    for (int64_t i = voxel; i < std::ssize(values); i += voxels) {
      if (values[i] != 0) return;
    }
    inside[voxel] = 0;
    outside.push(voxel);
  };
  for (int64_t row = 0; row < extent[1] * extent[2]; ++row) {
    const int64_t y = row % extent[1];
    const int64_t z = row / extent[1];
    const bool is_on_face = y == 0 || z == 0 || y + 1 == extent[1] || z + 1 == extent[2];
    for (int64_t x = 0; x < extent[0]; x += is_on_face ? 1 : std::max<int64_t>(extent[0] - 1, 1))
      reach(row * extent[0] + x);
  }
  for (; !outside.empty(); outside.pop()) {
    const int64_t voxel = outside.front();
    for (size_t axis = 0; axis < 3; ++axis) {
      const int64_t index = voxel / strides[axis] % extent[axis];
      if (index > 0) reach(voxel - strides[axis]);
      if (index + 1 < extent[axis]) reach(voxel + strides[axis]);
    }
  }
  return inside;
}

}  // namespace common
