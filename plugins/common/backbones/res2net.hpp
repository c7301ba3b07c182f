// Res2Net-50 v1b (26w x 4s), which is timm's res2net50d.
#pragma once

#include "common/backbones/resnet.hpp"

namespace common {

/// A bottleneck whose 3x3 convolution is a chain over four groups of channels.
class Res2NetBlock {
 public:
  Res2NetBlock(const tk::Scope& s, const BlockShape& shape)
      : shape_(shape),
        width_(26 * shape.planes / 64),
        reduce_(s / "conv1", s / "bn1", shape.in, 4 * width_, 1),
        expand_(s / "conv3", s / "bn3", 4 * width_, 4 * shape.planes, 1) {
    for (int64_t i = 0; i < 3; ++i)
      chain_.emplace_back(s / "convs" / i, s / "bns" / i, width_, width_, 3, shape.stride);
    const tk::Scope down = s / "downsample";
    if (shape.first) shortcut_ = ConvNorm(down / 1, down / 2, shape.in, 4 * shape.planes, 1);
  }

  tk::Tensor operator()(const tk::Tensor& x) const {
    std::vector<tk::Tensor> groups = chunk(relu(reduce_(x)), 4, 1);
    for (size_t i = 0; i < chain_.size(); ++i) {
      // A stage's first block may change the size, so its groups cannot feed each other.
      groups[i] = relu(chain_[i](i == 0 || shape_.first ? groups[i] : groups[i - 1] + groups[i]));
    }
    if (!shape_.first) return relu(expand_(cat(groups, 1)) + x);

    const int64_t stride = shape_.stride;
    groups[3] = avg_pool2d(groups[3], {.kernel = 3, .stride = stride, .padding = {1, 1}});
    const tk::Tensor pooled =
        stride == 1
            ? x
            : avg_pool2d(
                  x,
                  {.kernel = stride, .stride = stride, .ceil_mode = true, .count_padding = false});
    return relu(expand_(cat(groups, 1)) + shortcut_(pooled));
  }

 private:
  BlockShape shape_;
  int64_t width_;
  ConvNorm reduce_;
  std::vector<ConvNorm> chain_;
  ConvNorm expand_;
  Layer shortcut_;
};

inline Trunk res2net50(const tk::Scope& s, int64_t channels) {
  const tk::Scope stem = s / "conv1";
  const ConvNorm first(stem / 0, stem / 1, channels, 32, 3, 2);
  const ConvNorm second(stem / 3, stem / 4, 32, 32, 3);
  const ConvNorm third(stem / 6, s / "bn1", 32, 64, 3);
  return Trunk::of<Res2NetBlock>(
      s, [=](const tk::Tensor& x) { return third(relu(second(relu(first(x))))); }, {3, 4, 6, 3});
}

}  // namespace common
