// toolkit::deformable_attention, which core/abi/operations.txt describes.
#include <ATen/ops/cat.h>
#include <ATen/ops/grid_sampler.h>
#include <torch/library.h>

#include "host/kernels/deformable.hpp"
#include "host/kernels/layout.hpp"
#include "host/ops/ordered.hpp"

namespace toolkit {
namespace {

void require_deformable_shapes(const at::Tensor& value, const at::Tensor& locations,
                               const at::Tensor& weights, at::IntArrayRef sizes,
                               at::IntArrayRef points) {
  TORCH_CHECK(!points.empty() && sizes.size() == 2 * points.size() && std::ranges::min(sizes) > 0 &&
                  std::ranges::min(points) > 0,
              "each level needs a height, a width and some points, not ", sizes, " and ", points);
  int64_t cells = 0;
  int64_t count = 0;
  for (size_t level = 0; level < points.size(); ++level) {
    cells += sizes[2 * level] * sizes[2 * level + 1];
    count += points[level];
  }
  TORCH_CHECK(value.dim() == 4 && locations.dim() == 5 && value.size(1) == cells &&
                  locations.size(0) == value.size(0) && locations.size(2) == value.size(2) &&
                  locations.size(3) == count && locations.size(4) == 2 &&
                  weights.sizes() == locations.sizes().slice(0, 4),
              "value must be [B, ", cells, ", H, D], locations [B, Q, H, ", count,
              ", 2] and weights [B, Q, H, ", count, "], not ", value.sizes(), ", ",
              locations.sizes(), " and ", weights.sizes());
}

/// With the heads folded into the batch.
at::Tensor by_grid_sampling(const at::Tensor& value, const at::Tensor& locations,
                            const at::Tensor& weights, at::IntArrayRef sizes,
                            at::IntArrayRef points) {
  const at::Tensor cells = value.permute({0, 2, 3, 1}).flatten(0, 1);
  const at::Tensor grids = locations.mul(2).sub(1).transpose(1, 2).flatten(0, 1);
  std::vector<at::Tensor> samples;
  for (int64_t level = 0, cell = 0, point = 0; level < std::ssize(points); ++level) {
    const at::IntArrayRef size = sizes.slice(2 * level, 2);
    const at::Tensor map = cells.narrow(2, cell, size[0] * size[1]).unflatten(2, size);
    const at::Tensor grid = grids.narrow(2, point, points[level]);
    samples.push_back(needs_ordered_gradient(map) || needs_ordered_gradient(grid)
                          ? ordered_grid_sample(map, grid, false)
                          : at::grid_sampler(map, grid, 0, 0, false));
    cell += size[0] * size[1];
    point += points[level];
  }
  return at::cat(samples, 3)
      .mul(weights.transpose(1, 2).flatten(0, 1).unsqueeze(1))
      .sum(3)
      .reshape({value.size(0), -1, weights.size(1)})
      .transpose(1, 2);
}

at::Tensor deformable_attention(const at::Tensor& value, const at::Tensor& locations,
                                const at::Tensor& weights, at::IntArrayRef sizes,
                                at::IntArrayRef points) {
  require_deformable_shapes(value, locations, weights, sizes, points);
  // Half precision would place a point only to within a cell.
  const at::ScalarType type = c10::promoteTypes(value.scalar_type(), at::kFloat);
  if (value.is_meta())
    return value.new_empty({value.size(0), weights.size(1), value.size(2) * value.size(3)}, type);
  const std::array wide{value.to(type), locations.to(type), weights.to(type)};
  const bool served =
      kernels::own_kernels_in_use() && std::ranges::all_of(wide, kernels::is_plain_float);
  return (served ? kernels::attend_deformably : by_grid_sampling)(wide[0], wide[1], wide[2], sizes,
                                                                  points);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(toolkit, library) {
  library.def(
      "deformable_attention(Tensor value, Tensor locations, Tensor weights, int[] sizes, "
      "int[] points) -> Tensor",
      deformable_attention);
}

}  // namespace toolkit
