// HGNetV2, under transformers' names, and as a backbone under timm's.
#pragma once

#include "common/backbones/resnet.hpp"

namespace common {

struct HgNetShape {
  tk::Shape stem;    ///< Its inner channels, and those that it gives.
  tk::Shape middle;  ///< These four have a number for each stage.
  tk::Shape out;
  tk::Shape blocks;
  tk::Shape layers;
  bool affine;  ///< Each ReLU is followed by one learnt scale and shift.
};

class HgNet {
 public:
  HgNet(const tk::Scope& s, int64_t channels, const HgNetShape& shape)
      : affine_(shape.affine), stem_(stem(s.child("embedder", "stem"), channels, shape.stem)) {
    int64_t in = shape.stem[1];
    for (int64_t i = 0; i < std::ssize(stages_); ++i) {
      const tk::Scope stage = s.child("encoder.stages", "stages") / i;
      if (i > 0) {
        stages_[i].push_back(
            plain(stage / "downsample", in, in, {.kernel = 3, .stride = 2, .groups = in}));
      }
      for (int64_t k = 0; k < shape.blocks[i]; ++k, in = shape.out[i])
        stages_[i].push_back(block(stage / "blocks" / k, in, shape, i, /*is_residual=*/k > 0));
    }
  }

  /// The stages' outputs, at strides 4, 8, 16 and 32.
  std::array<tk::Tensor, 4> operator()(const tk::Tensor& image) const {
    tk::Tensor x = stem_(image);
    std::array<tk::Tensor, 4> outputs;
    for (size_t i = 0; i < stages_.size(); ++i) outputs[i] = x = stages_[i](x);
    return outputs;
  }

 private:
  static Layer plain(const tk::Scope& s, int64_t in, int64_t out,
                     const tk::nn::ConvOptions& options, Layer activation = nullptr) {
    return ConvNormAct(s.child("convolution", "conv"), s.child("normalization", "bn"), in, out,
                       options, std::move(activation));
  }

  Layer unit(const tk::Scope& s, int64_t in, int64_t out,
             const tk::nn::ConvOptions& options = {}) const {
    Layer activated = plain(s, in, out, options, tk::relu);
    if (!affine_) return activated;
    const tk::Slot scale = (s / "lab").declare("scale", {1}, tk::Init::constant(1));
    const tk::Slot shift = (s / "lab").declare("bias", {1}, tk::Init::constant(0));
    return [=](const tk::Tensor& x) { return activated(x) * *scale + *shift; };
  }

  Layer stem(const tk::Scope& s, int64_t in, const tk::Shape& widths) const {
    const Layer grow = [](const tk::Tensor& x) { return pad(x, {0, 1, 0, 1}); };
    const int64_t width = widths[0];
    const Sequential first{unit(s / "stem1", in, width, {.kernel = 3, .stride = 2}), grow};
    const Sequential branch{unit(s / "stem2a", width, width / 2, {.kernel = 2}), grow,
                            unit(s / "stem2b", width / 2, width, {.kernel = 2})};
    const Sequential last{unit(s / "stem3", 2 * width, width, {.kernel = 3, .stride = 2}),
                          unit(s / "stem4", width, widths[1])};
    return [=](const tk::Tensor& image) {
      const tk::Tensor x = first(image);
      return last(tk::cat({max_pool2d(x, {.kernel = 2, .stride = 1}), branch(x)}, 1));
    };
  }

  /// A chain of layers, all of whose outputs are joined. The later stages' are depthwise.
  Layer block(const tk::Scope& s, int64_t in, const HgNetShape& shape, int64_t stage,
              bool is_residual) const {
    const int64_t middle = shape.middle[stage];
    const int64_t out = shape.out[stage];
    std::vector<Layer> chain;
    for (int64_t i = 0; i < shape.layers[stage]; ++i) {
      const tk::Scope layer = s / "layers" / i;
      const int64_t from = i == 0 ? in : middle;
      chain.push_back(stage < 2 ? unit(layer, from, middle, {.kernel = 3})
                                : Sequential{plain(layer / "conv1", from, middle, {}),
                                             unit(layer / "conv2", middle, middle,
                                                  {.kernel = 5, .groups = middle})});
    }
    const Sequential aggregate{
        unit(s / "aggregation" / 0, in + std::ssize(chain) * middle, out / 2),
        unit(s / "aggregation" / 1, out / 2, out)};
    return [=](const tk::Tensor& x) {
      std::vector<tk::Tensor> all{x};
      for (const Layer& layer : chain) all.push_back(layer(all.back()));
      const tk::Tensor y = aggregate(cat(all, 1));
      return is_residual ? y + x : y;
    };
  }

  bool affine_;
  Layer stem_;
  std::array<Sequential, 4> stages_;
};

}  // namespace common
