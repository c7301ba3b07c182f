// The U-Nets of nnU-Net (Isensee et al., 2021 and 2024), under its checkpoints' tensor names. The
// last output is "logits". With deep supervision, "logits_K" come before it in training, for each
// stage K from the third coarsest down to 1.
#include <cmath>
#include <numeric>

#include "common/volumes/grid.hpp"
#include "common/volumes/unet_stages.hpp"

namespace nnunet {
namespace {

using common::Stage;
using tk::Scope;
using tk::Shape;
using tk::Tensor;
using tk::nn::Layer;
using tk::nn::Sequential;

constexpr double kSlope = 0.01;

Tensor activated(const Tensor& x) { return leaky_relu(x, kSlope); }

int64_t volume_of(const Shape& sizes) {
  return std::reduce(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
}

tk::nn::Sizes as_sizes(const Shape& sizes) {
  if (sizes.size() == 2) return {sizes[0], sizes[1]};
  return {sizes[0], sizes[1], sizes[2]};
}

tk::Init he_normal(int64_t fan_in) {
  return tk::Init::normal(std::sqrt(2 / (1 + kSlope * kSlope) / static_cast<double>(fan_in)));
}

/// Weights start as He's, by their second dimension, and biases at 0.
Layer conv(const Scope& s, int64_t in, int64_t out, const Shape& kernel, const Shape& stride,
           tk::nn::ConvOptions options = {.bias = true}) {
  options.kernel = as_sizes(kernel);
  options.stride = as_sizes(stride);
  options.axes = kernel.size();
  options.weight_init = he_normal((options.transposed ? out : in) * volume_of(kernel));
  options.bias_init = tk::Init::constant(0);
  return tk::nn::Conv(s, in, out, options);
}

/// A convolution of single voxels, whose bias is learnt as a change to `offsets`.
Layer classifier(const Scope& s, int64_t in, const std::vector<float>& offsets, const Shape& ones) {
  Shape shape{std::ssize(offsets), in};
  shape.insert(shape.end(), ones.begin(), ones.end());
  const tk::Slot weight = s.declare("weight", shape, he_normal(in));
  const tk::Slot bias = s.declare("bias", {shape[0]}, tk::Init::constant(0));
  const bool is_offset = std::ranges::count(offsets, 0) != std::ssize(offsets);
  return [=](const Tensor& x) {
    static const tk::Operation convolution("aten::convolution");
    const Shape zeros(ones.size(), 0);
    return convolution(x, *weight, is_offset ? *bias + Tensor::from(offsets) : *bias, ones, zeros,
                       ones, false, zeros, 1);
  };
}

/// As a convolution of each channel, since a GPU's own 3D pooling adds in no fixed order.
Layer average_pooling(int64_t channels, const Shape& stride) {
  Shape shape{channels, 1};
  shape.insert(shape.end(), stride.begin(), stride.end());
  const std::vector<float> weights(volume_of(shape), 1 / static_cast<float>(volume_of(stride)));
  return [=](const Tensor& x) {
    static const tk::Operation convolution("aten::convolution");
    const Shape zeros(stride.size(), 0);
    return convolution(x, Tensor::from(weights, shape), Tensor(), stride, zeros,
                       Shape(stride.size(), 1), false, zeros, channels);
  };
}

/// Makes the layers, for a kind of normalisation.
struct Layers {
  bool batch_norm;
  Shape ones;  ///< One for each axis.

  Layer norm(const Scope& s, int64_t channels, double first_scale = 1) const {
    if (batch_norm) return tk::nn::BatchNorm(s, channels, {.first_scale = first_scale});
    const tk::Slot weight = s.declare("weight", {channels}, tk::Init::constant(first_scale));
    const tk::Slot bias = s.declare("bias", {channels}, tk::Init::constant(0));
    return [=](const Tensor& x) {
      static const tk::Operation group_norm("aten::group_norm");
      return group_norm(x, channels, *weight, *bias);
    };
  }

  Layer unit(const Scope& s, int64_t in, const Stage& stage, const Shape& stride) const {
    return Sequential{conv(s / "conv", in, stage.features, stage.kernel, stride),
                      norm(s / "norm", stage.features), activated};
  }

  /// The first has the stride.
  Layer units(const Scope& s, int64_t count, int64_t in, const Stage& stage,
              const Shape& stride) const {
    Sequential all{unit(s / "convs" / 0, in, stage, stride)};
    for (int64_t j = 1; j < count; ++j)
      all.push_back(unit(s / "convs" / j, stage.features, stage, ones));
    return all;
  }

  /// It starts as its shortcut alone.
  Layer residual_block(const Scope& s, int64_t in, const Stage& stage, const Shape& stride) const {
    const int64_t out = stage.features;
    const Sequential branch{unit(s / "conv1", in, stage, stride),
                            conv(s / "conv2.conv", out, out, stage.kernel, ones),
                            norm(s / "conv2.norm", out, /*first_scale=*/0)};
    Sequential shortcut;
    if (stride != ones) shortcut.push_back(average_pooling(in, stride));
    if (in != out) {
      const Scope projection = s / "skip" / (stride != ones ? 1 : 0);
      shortcut.push_back(conv(projection / "conv", in, out, ones, ones, {.bias = false}));
      shortcut.push_back(norm(projection / "norm", out));
    }
    return [=](const Tensor& x) {
      const Tensor kept = shortcut(x);
      return activated(branch(x) + kept);
    };
  }

  Layer residual_blocks(const Scope& s, int64_t in, const Stage& stage) const {
    Sequential all{residual_block(s / "blocks" / 0, in, stage, stage.stride)};
    for (int64_t j = 1; j < stage.blocks; ++j)
      all.push_back(residual_block(s / "blocks" / j, stage.features, stage, ones));
    return all;
  }
};

/// A layer for each stage.
std::vector<Layer> encoder_of(const Layers& layers, const std::vector<Stage>& stages, int64_t in,
                              bool residual) {
  const Scope root = Scope() / "encoder";
  std::vector<Layer> encoder;
  for (const Stage& stage : stages) {
    const Scope s = root / "stages" / std::ssize(encoder);
    if (!residual) {
      encoder.push_back(layers.units(s / 0, stage.blocks, in, stage, stage.stride));
    } else if (encoder.empty()) {
      encoder.emplace_back(Sequential{layers.units(root / "stem", 1, in, stage, layers.ones),
                                      layers.residual_blocks(s, stage.features, stage)});
    } else {
      encoder.push_back(layers.residual_blocks(s, in, stage));
    }
    in = stage.features;
  }
  return encoder;
}

class NnUNet {
 public:
  explicit NnUNet(const tk::Setup& setup)
      : deep_supervision_(setup.options["deep_supervision"].as<bool>()),
        takes_slices_(setup.options["slices"].as<bool>() &&
                      common::axes_of(setup.description) == 3) {
    const int64_t axes = takes_slices_ ? 2 : common::axes_of(setup.description);
    const std::vector<Stage> stages = common::stages_of(setup.options, axes);
    const Layers layers{setup.options["norm"].as<std::string>() == "batch", Shape(axes, 1)};
    const bool regions =
        setup.options["regions"].as_or(setup.description["statistics"]["regions"].size() > 0);
    std::vector offsets(setup.description["classes"].size(),
                        -setup.options["background_logit"].as<float>());
    if (!regions) offsets.insert(offsets.begin(), 0);
    const auto extra = setup.options["extra_channels"].as<int64_t>();
    const int64_t channels = setup.description["channels"].as<int64_t>() + extra;
    divisors_ = common::divisors_of(stages);
    if (takes_slices_) divisors_.insert(divisors_.begin(), 1);
    setup.describe.set("size_multiple", divisors_);
    if (regions) setup.describe.set("regions", true);
    if (extra > 0) setup.describe.set("input_channels", channels);
    encoder_ = encoder_of(layers, stages, channels,
                          setup.options["encoder"].as<std::string>() == "residual");
    const Scope s = Scope() / "decoder";
    for (size_t t = stages.size() - 1; t-- > 0;) {
      const int64_t level = std::ssize(decoder_);
      const Stage& stage = stages[t];
      const Stage& below = stages[t + 1];
      decoder_.push_back(
          {.up = conv(s / "transpconvs" / level, below.features, stage.features, below.stride,
                      below.stride, {.padding = 0, .bias = true, .transposed = true}),
           .merge = layers.units(s / "stages" / level, stage.decoder_blocks, 2 * stage.features,
                                 stage, layers.ones),
           .classify = classifier(s / "seg_layers" / level, stage.features, offsets, layers.ones)});
    }
  }

  void forward(const tk::Record& batch, tk::Record& outputs) const {
    Tensor x = batch["image"];
    require_fit(x);
    const int64_t samples = x.size(0);
    if (takes_slices_) x = x.transpose(1, 2).flatten(0, 1);  // [B * Z, C, Y, X]
    const auto give = [&](const std::string& name, Tensor logits) {
      if (takes_slices_)
        logits = logits.reshape({samples, -1, logits.size(1), logits.size(2), logits.size(3)})
                     .transpose(1, 2);
      outputs.set(name, logits, TK_ROLE_HEATMAP);
    };
    std::vector<Tensor> skips;
    skips.reserve(encoder_.size());
    for (const Layer& stage : encoder_) skips.push_back(x = stage(x));  // [B, F_s, size / strides]
    skips.pop_back();

    const bool supervises = deep_supervision_ && tk::context()->mode == TK_MODE_TRAIN;
    for (const Level& level : decoder_) {
      x = level.merge(tk::cat({level.up(x), skips.back()}, 1));
      skips.pop_back();
      // nnU-Net gives the coarsest level no weight in its loss.
      if (supervises && !skips.empty() && &level != &decoder_.front())
        give(tk::concat("logits_", skips.size()), level.classify(x));
    }
    give("logits", decoder_.back().classify(x));  // [B, classes, size]
  }

 private:
  struct Level {
    Layer up, merge, classify;
  };

  void require_fit(const Tensor& image) const {
    if (image.rank() != std::ssize(divisors_) + 2)
      throw tk::BadInput("it is ", divisors_.size(), "D, but its input is ", image.rank() - 2, "D");
    for (int64_t axis = 0; axis < std::ssize(divisors_); ++axis) {
      const int64_t size = image.size(axis + 2);
      if (size % divisors_[axis] == 0) continue;
      throw tk::BadInput("the size of axis ", axis, " must be a multiple of ", divisors_[axis],
                         ", and ", size, " is not; pad the input to ",
                         common::round_up(size, divisors_[axis]));
    }
  }

  bool deep_supervision_;
  bool takes_slices_;
  Shape divisors_;
  std::vector<Layer> encoder_;
  std::vector<Level> decoder_;  ///< From the coarsest.
};

}  // namespace
}  // namespace nnunet

TK_PLUGIN(tk::model<nnunet::NnUNet>("nnunet"))
