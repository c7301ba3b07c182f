// What AlphaPose's networks share.
#pragma once

#include "common/backbones/deform_conv.hpp"
#include "common/backbones/resnet.hpp"
#include "common/images/geometry.hpp"
#include "common/poses/skeleton.hpp"

namespace common {

/// How many maps to give. Checks the input's size, and describes the option's skeleton if nothing
/// else has described one.
inline int64_t settle_pose_task(const tk::Setup& setup) {
  require_input_multiple(setup.description, 32);
  if (!setup.description["skeleton"]) {
    if (setup.description["splits"])
      throw tk::BadInput("it needs poses, and the data has none; try --dataset coco_poses");
    std::vector<Skeleton> parts;
    std::ranges::transform(setup.options["skeleton"].list<std::string>(), std::back_inserter(parts),
                           Skeleton::load);
    Skeleton::join(parts).describe(setup.describe);
  }
  return Skeleton::from(setup.description).size();
}

/// The convolution that gives the maps, which start near 0.
inline tk::nn::Conv map_head(const tk::Scope& s, int64_t in, int64_t joints, int64_t kernel) {
  return {s,
          in,
          joints,
          {.kernel = kernel,
           .bias = true,
           .weight_init = tk::Init::normal(0.001),
           .bias_init = tk::Init::constant(0)}};
}

/// A 3x3 convolution with PyTorch's first weights, batch norm and ReLU.
inline Layer conv_norm_relu(const tk::Scope& conv, const tk::Scope& norm, int64_t in, int64_t out) {
  return [c = tk::nn::Conv(conv, in, out, {.kernel = 3}),
          n = tk::nn::BatchNorm(norm, out)](const tk::Tensor& x) { return relu(n(c(x))); };
}

struct PoseTrunkOptions {
  bool gated = false;      ///< The first block of each stage has squeeze and excitation.
  bool unshuffle = false;  ///< A stride is a pixel unshuffle.
  std::vector<int64_t> deformable_stages{};  ///< From 1.
  int64_t deformable_groups = 1;
  bool modulated = false;
};

/// A ResNet bottleneck with those additions. They are no part of the backbone, whose files lack
/// them.
class PoseBottleneck {
 public:
  PoseBottleneck(const tk::Scope& s, const BlockShape& shape, const PoseTrunkOptions& options)
      : reduce_(s / "conv1", s / "bn1", shape.in, shape.planes, 1),
        spatial_(spatial(s, shape, options)),
        norm_(s / "bn2", shape.planes),
        expand_(s / "conv3", s / "bn3", shape.planes, 4 * shape.planes, 1) {
    if (!shape.first) return;
    const int64_t out = 4 * shape.planes;
    shortcut_ =
        ConvNorm(s / "downsample" / 0, s / "downsample" / 1, shape.in, out, 1, shape.stride);
    if (!options.gated) return;
    const tk::Scope fc = s.outside_backbone() / "se" / "fc";
    gate_ = [a = tk::nn::Linear(fc / 0, out, out), b = tk::nn::Linear(fc / 2, out, out),
             out](const tk::Tensor& x) {
      return x * reshape(sigmoid(b(relu(a(mean(x, {2, 3}))))), {-1, out, 1, 1});
    };
  }

  tk::Tensor operator()(const tk::Tensor& x) const {
    const tk::Tensor y = expand_(relu(norm_(spatial_(relu(reduce_(x))))));
    return relu((gate_ ? gate_(y) : y) + (shortcut_ ? shortcut_(x) : x));
  }

 private:
  static Layer spatial(const tk::Scope& s, const BlockShape& shape,
                       const PoseTrunkOptions& options) {
    const int64_t planes = shape.planes;
    const int64_t stride = shape.stride;
    if (options.unshuffle && stride > 1) {
      return [conv = tk::nn::Conv(s.outside_backbone() / "conv2" / 1, 4 * planes, planes,
                                  {.kernel = 3})](const tk::Tensor& x) {
        return conv(pixel_unshuffle(x, 2));
      };
    }
    if (std::ranges::none_of(options.deformable_stages,
                             [&](int64_t stage) { return 32 << stage == planes; }))
      return tk::nn::Conv(s / "conv2", planes, planes, {.kernel = 3, .stride = stride});

    const int64_t taps = 9 * options.deformable_groups;
    if (planes % options.deformable_groups != 0)
      throw tk::BadInput("deformable_groups must divide ", planes);
    const tk::nn::Conv offsets(s.outside_backbone() / "conv2_offset", planes,
                               (options.modulated ? 3 : 2) * taps,
                               {.kernel = 3, .stride = stride, .bias = true});
    const tk::Slot weight =
        (s / "conv2").declare("weight", {planes, planes, 3, 3}, tk::nn::fan_in_uniform(9 * planes));
    return [=, modulated = options.modulated](const tk::Tensor& x) {
      const tk::Tensor both = offsets(x);
      return deform_conv(x, slice(both, 1, 0, 2 * taps),
                         modulated ? sigmoid(slice(both, 1, 2 * taps, 3 * taps)) : tk::Tensor(),
                         *weight, stride);
    };
  }

  ConvNorm reduce_;
  Layer spatial_;
  tk::nn::BatchNorm norm_;
  ConvNorm expand_;
  Layer gate_;
  Layer shortcut_;
};

inline int64_t input_channels(const tk::Setup& setup) {
  const tk::Node channels = setup.description["channels"];
  return channels ? channels.as<int64_t>() : 3;
}

/// "preact", by the option "depth": [B, C, H, W] to [B, 2048, H/32, W/32].
inline Layer pose_trunk(const tk::Setup& setup, const PoseTrunkOptions& options) {
  const auto depth = setup.options["depth"].as<int64_t>();
  if (depth != 50 && depth != 101 && depth != 152)
    throw tk::BadInput("depth must be 50, 101 or 152, not ", depth);
  setup.describe.set("backbone", tk::concat("hf:timm/resnet", depth, ".a1_in1k"));
  const tk::Scope s = (tk::Scope() / "preact").backbone();
  const std::array<int64_t, 4> blocks{3, depth == 152 ? 8 : 4,
                                      depth == 50    ? 6
                                      : depth == 101 ? 23
                                                     : 36,
                                      3};
  const auto channels = input_channels(setup);
  return [trunk = Trunk::of<PoseBottleneck>(s, ConvNorm(s / "conv1", s / "bn1", channels, 64, 7, 2),
                                            blocks, options)](const tk::Tensor& image) {
    return trunk(image).back();
  };
}

/// A network that is one layer after another.
class PoseNetwork {
 public:
  void forward(const tk::Record& batch, tk::Record& outputs) const {
    tk::Tensor x = batch["image"];
    for (const Layer& layer : layers_) x = layer(x);
    outputs.set("heatmaps", x, TK_ROLE_HEATMAP);
  }

 protected:
  void add(Layer layer) { layers_.push_back(std::move(layer)); }
  void add_shuffle() {
    add([](const tk::Tensor& x) { return pixel_shuffle(x, 2); });
  }

 private:
  std::vector<Layer> layers_;
};

}  // namespace common
