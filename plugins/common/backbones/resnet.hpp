// ImageNet trunks of bottleneck blocks, under torchvision's and timm's names.
#pragma once

#include <array>
#include <cmath>
#include <functional>
#include <vector>

#include "toolkit/sdk.hpp"

namespace common {

using Layer = std::function<tk::Tensor(const tk::Tensor&)>;

/// A convolution drawn from N(0, 2 / fan-out), and its batch norm.
class ConvNorm {
 public:
  ConvNorm(const tk::Scope& conv, const tk::Scope& norm, int64_t in, int64_t out, int64_t kernel,
           int64_t stride = 1)
      : conv_(conv, in, out,
              {.kernel = kernel,
               .stride = stride,
               .weight_init =
                   tk::Init::normal(std::sqrt(2 / static_cast<double>(out * kernel * kernel)))}),
        norm_(norm, out) {}

  tk::Tensor operator()(const tk::Tensor& x) const { return norm_(conv_(x)); }

 private:
  tk::nn::Conv conv_;
  tk::nn::BatchNorm norm_;
};

/// One block's place in a trunk. It has 4 * `planes` outputs.
struct BlockShape {
  int64_t in;
  int64_t planes;
  int64_t stride;
  bool first;  ///< Of its stage, so its shortcut changes the shape.
};

class Bottleneck {
 public:
  Bottleneck(const tk::Scope& s, const BlockShape& shape)
      : reduce_(s / "conv1", s / "bn1", shape.in, shape.planes, 1),
        spatial_(s / "conv2", s / "bn2", shape.planes, shape.planes, 3, shape.stride),
        expand_(s / "conv3", s / "bn3", shape.planes, 4 * shape.planes, 1) {
    const tk::Scope down = s / "downsample";
    if (shape.first)
      shortcut_ = ConvNorm(down / 0, down / 1, shape.in, 4 * shape.planes, 1, shape.stride);
  }

  tk::Tensor operator()(const tk::Tensor& x) const {
    return relu(expand_(relu(spatial_(relu(reduce_(x))))) + (shortcut_ ? shortcut_(x) : x));
  }

 private:
  ConvNorm reduce_;
  ConvNorm spatial_;
  ConvNorm expand_;
  Layer shortcut_;
};

/// A stem to 64 channels at stride 2, then ReLU, max-pooling and the stages layer1 to layer4.
class Trunk {
 public:
  /// Each block is made of its scope, its shape and the `options`.
  template <class Block, class... Options>
  static Trunk of(const tk::Scope& s, Layer stem, const std::array<int64_t, 4>& depths,
                  const Options&... options) {
    Trunk trunk;
    trunk.stem_ = std::move(stem);
    int64_t in = 64;
    for (size_t stage = 0; stage < depths.size(); ++stage) {
      const int64_t planes = int64_t{64} << stage;
      for (int64_t i = 0; i < depths[stage]; ++i, in = 4 * planes) {
        const BlockShape shape{in, planes, i == 0 && stage > 0 ? 2 : 1, i == 0};
        trunk.stages_[stage].emplace_back(
            Block(s / tk::concat("layer", stage + 1) / i, shape, options...));
      }
    }
    return trunk;
  }

  /// For weights that were trained with other padding than torchvision's.
  void set_pooling(Layer pool) { pool_ = std::move(pool); }

  /// The stages' outputs: 256, 512, 1024 and 2048 channels, at strides 4, 8, 16 and 32.
  std::array<tk::Tensor, 4> operator()(const tk::Tensor& image) const {
    tk::Tensor x = pool_(relu(stem_(image)));
    std::array<tk::Tensor, 4> outputs;
    for (size_t stage = 0; stage < stages_.size(); ++stage) {
      for (const Layer& block : stages_[stage]) x = block(x);
      outputs[stage] = x;
    }
    return outputs;
  }

 private:
  Layer stem_;
  Layer pool_ = [](const tk::Tensor& x) {
    return max_pool2d(x, {.kernel = 3, .stride = 2, .padding = {1, 1}});
  };
  std::array<std::vector<Layer>, 4> stages_;
};

inline Trunk resnet50(const tk::Scope& s, int64_t channels) {
  return Trunk::of<Bottleneck>(s, ConvNorm(s / "conv1", s / "bn1", channels, 64, 7, 2),
                               {3, 4, 6, 3});
}

}  // namespace common
