#pragma once

#include "toolkit/sdk/ops.hpp"

namespace common {

/// A 3x3 deformable convolution with padding 1, as torchvision's. `offsets` are [B, 18 G, h, w]:
/// (dy, dx) for each group and tap. `scales` are [B, 9 G, h, w], or empty.
inline tk::Tensor deform_conv(const tk::Tensor& x, const tk::Tensor& offsets,
                              const tk::Tensor& scales, const tk::Tensor& weight, int64_t stride) {
  const int64_t batch = x.size(0);
  const int64_t rows = batch * (offsets.size(1) / 18);  // One for each sample and group.
  const int64_t h = offsets.size(2);
  const int64_t w = offsets.size(3);
  const auto taps = tk::Tensor::create<float>({9, h, w, 2});
  for (int64_t i = 0; i < 9 * h * w; ++i) {
    const int64_t tap = i / (h * w);
    const int64_t column = i % w * stride + tap % 3 - 1;
    const int64_t row = i / w % h * stride + tap / 3 - 1;
    taps[2 * i] = static_cast<float>(column);
    taps[2 * i + 1] = static_cast<float>(row);
  }
  const tk::Tensor shifts = offsets.reshape({rows, 9, 2, h, w}).permute({0, 1, 3, 4, 2}).flip({4});
  const tk::Tensor grid =
      (2 * (shifts + taps.tensor()) + 1) / tk::Tensor::from<int64_t>({x.size(3), x.size(2)}) - 1;
  tk::Tensor samples = grid_sample(reshape(x, {rows, -1, x.size(2), x.size(3)}),
                                   reshape(grid, {rows, 9 * h, w, 2}));  // [B G, C / G, 9 h, w]
  if (scales) samples = samples * reshape(scales, {rows, 1, 9 * h, w});
  return conv2d(reshape(samples, {batch, -1, h, w}), reshape(weight, {weight.size(0), -1, 1, 1}));
}

}  // namespace common
