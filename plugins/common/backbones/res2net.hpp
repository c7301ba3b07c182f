// Res2Net-50 v1b (26w x 4s), which is timm's res2net50d.
#pragma once

#include "common/backbones/resnet.hpp"

namespace common {

/// A bottleneck whose 3x3 convolution is a chain over four groups of channels.
inline Layer res2net_block(const tk::Scope& s, const BlockShape& shape, const UnitStyle& unit) {
  const int64_t width = 26 * shape.out / 256;
  const int64_t stride = shape.stride;
  const bool first = shape.in != shape.out;  // Of its stage.
  const Layer reduce = unit(s / "conv1", s / "bn1", shape.in, 4 * width, {});
  const Layer expand = unit(s / "conv3", s / "bn3", 4 * width, shape.out, {}, nullptr);
  std::array<Layer, 3> chain;
  for (int64_t i = 0; i < 3; ++i)
    chain[i] = unit(s / "convs" / i, s / "bns" / i, width, width, {.kernel = 3, .stride = stride});
  const tk::Scope down = s / "downsample";
  const Layer shortcut =
      first ? unit(down / 1, down / 2, shape.in, shape.out, {}, nullptr) : Layer();

  return [=](const tk::Tensor& x) {
    std::vector<tk::Tensor> groups = reduce(x).chunk(4, 1);
    // A stage's first block may change the size, so its groups cannot feed each other.
    for (size_t i = 0; i < chain.size(); ++i)
      groups[i] = chain[i](i == 0 || first ? groups[i] : groups[i - 1] + groups[i]);
    if (!first) return relu(expand(cat(groups, 1)) + x);

    groups[3] = avg_pool2d(groups[3], {.kernel = 3, .stride = stride, .padding = {1, 1}});
    const tk::PoolOptions pool{.kernel = stride, .ceil_mode = true, .count_padding = false};
    const tk::Tensor projected = shortcut(stride == 1 ? x : avg_pool2d(x, pool));
    return relu(expand(cat(groups, 1)) + projected);
  };
}

inline Trunk res2net50(const tk::Scope& s, int64_t channels) {
  const UnitStyle unit;
  const tk::Scope stem = s / "conv1";
  return {s,
          Sequential{unit(stem / 0, stem / 1, channels, 32, {.kernel = 3, .stride = 2}),
                     unit(stem / 3, stem / 4, 32, 32, {.kernel = 3}),
                     unit(stem / 6, s / "bn1", 32, 64, {.kernel = 3})},
          {3, 4, 6, 3},
          res2net_block};
}

}  // namespace common
