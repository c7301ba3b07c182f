#include "dark.hpp"

#include <cmath>

namespace heatmaps {
namespace {

using tk::Tensor;

/// [count, count]: a Gaussian blur of one axis, whose ends are mirrors.
Tensor blur_matrix(int64_t count) {
  constexpr int64_t kRadius = 5;
  constexpr double kSigma = 0.8;
  const auto bell = [](int64_t tap) {
    return std::exp(-static_cast<double>(tap * tap) / (2 * kSigma * kSigma));
  };
  double total = 0;
  for (int64_t tap = -kRadius; tap <= kRadius; ++tap) total += bell(tap);
  const auto matrix = Tensor::create<float>({count, count});
  for (int64_t cell = 0; cell < count; ++cell) {
    for (int64_t tap = -kRadius; tap <= kRadius; ++tap) {
      const int64_t turn = (cell + tap + 2 * count * kRadius) % (2 * count);
      matrix[cell * count + std::min(turn, 2 * count - 1 - turn)] +=
          static_cast<float>(bell(tap) / total);
    }
  }
  return matrix.tensor();
}

/// -1 and 1 for each cell, or 0 where the map ends on that side.
std::array<Tensor, 2> steps_from(const Tensor& cells, int64_t count) {
  return {to(cells > 0, TK_INT64) * -1, to(cells < static_cast<double>(count - 1), TK_INT64)};
}

}  // namespace

Tensor dark_shifts(const Tensor& maps, const Tensor& x, const Tensor& y) {
  const int64_t height = maps.size(2);
  const int64_t width = maps.size(3);
  const Tensor blurred = matmul(blur_matrix(height), linear(maps, blur_matrix(width))).flatten(2);
  const Tensor cell = y * width + x;
  const auto at = [&](const Tensor& index) {
    return log(clamp(gather(blurred, 2, index), 0.001, 50));
  };
  const auto [left, right] = steps_from(x, width);
  const auto [up, down] = steps_from(y, height);
  const Tensor centre = at(cell);
  const Tensor west = at(cell + left);
  const Tensor east = at(cell + right);
  const Tensor north = at(cell + up * width);
  const Tensor south = at(cell + down * width);
  const Tensor corners = at(cell + up * width + left) + at(cell + down * width + right);

  constexpr double kEpsilon = std::numeric_limits<float>::epsilon();
  const Tensor dx = 0.5 * (east - west);
  const Tensor dy = 0.5 * (south - north);
  const Tensor across = (east - centre) + (west - centre);
  const Tensor along = (south - centre) + (north - centre);
  const Tensor dxy = 0.5 * (corners - 2 * centre - across - along);
  const Tensor dxx = across + kEpsilon;
  const Tensor dyy = along + kEpsilon;
  const Tensor determinant = dxx * dyy - dxy * dxy;
  const Tensor scaled = tk::cat({dxy * dy - dyy * dx, dxy * dx - dxx * dy}, 2);
  const auto reach = static_cast<double>(std::max(height, width));
  const Tensor room = reach * abs(determinant) - amax(abs(scaled), {2}).unsqueeze(2);
  return where(room > 0, scaled / determinant, 0 * scaled);
}

}  // namespace heatmaps
