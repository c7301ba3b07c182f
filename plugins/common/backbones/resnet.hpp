// ResNet's blocks and trunk, under torchvision's and timm's names.
#pragma once

#include <array>
#include <cmath>
#include <functional>

#include "toolkit/sdk.hpp"

namespace common {

using tk::nn::ConvNormAct;
using tk::nn::Layer;
using tk::nn::Sequential;

/// How a network's units are initialised, padded and named.
struct UnitStyle {
  std::optional<tk::Init> weight_init{};  ///< By default, N(0, 2 / fan-out).
  tk::nn::BatchNormOptions norm{};
  bool same_padding = false;
  bool zero_init_residual = false;  ///< A block starts out as its shortcut.
  const char* downsample = "downsample";

  ConvNormAct operator()(const tk::Scope& conv, const tk::Scope& bn, int64_t in, int64_t out,
                         tk::nn::ConvOptions options, Layer activation = tk::relu) const {
    const tk::Shape kernel = options.kernel.over(2);
    const auto fan_out = static_cast<double>(out * kernel[0] * kernel[1]);
    options.weight_init = weight_init.value_or(tk::Init::normal(std::sqrt(2 / fan_out)));
    options.same_padding = same_padding;
    return {conv, bn, in, out, options, std::move(activation), norm};
  }
};

/// One block's place in a trunk.
struct BlockShape {
  int64_t in;
  int64_t out;
  int64_t stride = 1;
};

/// relu(body(x) + x), where x is projected if the block changes its shape.
inline Layer residual(const tk::Scope& s, const BlockShape& shape, const UnitStyle& unit,
                      const Sequential& body) {
  const auto [in, out, stride] = shape;
  const tk::Scope down = s.child(unit.downsample, "downsample");
  Sequential shortcut;
  if (in != out || stride != 1)
    shortcut.push_back(unit(down / 0, down / 1, in, out, {.stride = stride}, nullptr));
  return [=](const tk::Tensor& x) {
    const tk::Tensor y = body(x);
    return relu(y + shortcut(x));
  };
}

inline Layer basic_block(const tk::Scope& s, const BlockShape& shape, const UnitStyle& unit) {
  const auto [in, out, stride] = shape;
  return residual(s, shape, unit,
                  {unit(s / "conv1", s / "bn1", in, out, {.kernel = 3, .stride = stride}),
                   unit(s / "conv2", s / "bn2", out, out, {.kernel = 3}, nullptr)});
}

inline Layer bottleneck(const tk::Scope& s, const BlockShape& shape, const UnitStyle& unit) {
  const auto [in, out, stride] = shape;
  UnitStyle last = unit;
  if (unit.zero_init_residual) last.norm.first_scale = 0;
  return residual(s, shape, unit,
                  {unit(s / "conv1", s / "bn1", in, out / 4, {}),
                   unit(s / "conv2", s / "bn2", out / 4, out / 4, {.kernel = 3, .stride = stride}),
                   last(s / "conv3", s / "bn3", out / 4, out, {}, nullptr)});
}

/// Over 3x3 cells at stride 2.
inline tk::Tensor stem_pool(const tk::Tensor& x, bool same_padding) {
  if (!same_padding) return max_pool2d(x, {.kernel = 3, .stride = 2, .padding = {1, 1}});
  return max_pool2d(
      x, {.kernel = 3, .stride = 2, .padding = {x.size(2) % 2, x.size(3) % 2}, .ceil_mode = true});
}

/// To 64 channels at stride 2.
inline Layer resnet_stem(const tk::Scope& s, int64_t channels, const UnitStyle& unit = {}) {
  return unit(s / "conv1", s / "bn1", channels, 64, {.kernel = 7, .stride = 2});
}

/// A stem, max-pooling and the stages layer1 to layer4, the first of which has `width` channels.
class Trunk {
 public:
  using MakeBlock = std::function<Layer(const tk::Scope&, const BlockShape&, const UnitStyle&)>;

  Trunk(const tk::Scope& s, Layer stem, const std::array<int64_t, 4>& depths,
        const MakeBlock& block, const UnitStyle& unit = {}, int64_t width = 256)
      : stem_(std::move(stem)), same_padding_(unit.same_padding) {
    int64_t in = 64;
    for (size_t stage = 0; stage < depths.size(); ++stage) {
      const int64_t out = width << stage;
      for (int64_t i = 0; i < depths[stage]; ++i, in = out) {
        stages_[stage].push_back(block(s / tk::concat("layer", stage + 1) / i,
                                       {in, out, i == 0 && stage > 0 ? 2 : 1}, unit));
      }
    }
  }

  /// The stages' outputs, each with twice the channels of the last, at strides 4, 8, 16 and 32.
  std::array<tk::Tensor, 4> operator()(const tk::Tensor& image) const {
    tk::Tensor x = stem_pool(stem_(image), same_padding_);
    std::array<tk::Tensor, 4> outputs;
    for (size_t stage = 0; stage < stages_.size(); ++stage) outputs[stage] = x = stages_[stage](x);
    return outputs;
  }

 private:
  Layer stem_;
  bool same_padding_;
  std::array<Sequential, 4> stages_;
};

inline Trunk resnet50(const tk::Scope& s, int64_t channels, const UnitStyle& unit = {}) {
  return {s, resnet_stem(s, channels, unit), {3, 4, 6, 3}, bottleneck, unit};
}

}  // namespace common
