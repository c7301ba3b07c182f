// What AlphaPose's networks share.
#pragma once

#include "common/backbones/deform_conv.hpp"
#include "common/backbones/resnet.hpp"
#include "common/poses/skeleton.hpp"
#include "toolkit/sdk/geometry.hpp"

namespace common {

/// How many maps to give. Checks the input's size, and describes the option's skeleton if nothing
/// else has described one. Data without poses is refused.
inline int64_t describe_pose_task(const tk::Setup& setup, int64_t stride = 32) {
  require_input_multiple(setup.description, stride);
  if (!setup.description["skeleton"] && !setup.description["splits"]) {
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

struct PoseTrunkOptions {
  bool gated = false;      ///< The first block of each stage has squeeze and excitation.
  bool unshuffle = false;  ///< A stride is a pixel unshuffle.
  std::vector<int64_t> deformable_stages{};  ///< From 1.
  int64_t deformable_groups = 1;
  bool modulated = false;
};

/// A bottleneck's 3x3 convolution. What is added to ResNet is no part of the backbone, whose files
/// lack it.
inline Layer spatial_conv(const tk::Scope& s, int64_t planes, int64_t stride,
                          const PoseTrunkOptions& options) {
  if (options.unshuffle && stride > 1) {
    return Sequential{
        [](const tk::Tensor& x) { return pixel_unshuffle(x, 2); },
        tk::nn::Conv(s.outside_backbone() / "conv2" / 1, 4 * planes, planes, {.kernel = 3})};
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
    return deform_conv(x, both.slice(1, 0, 2 * taps),
                       modulated ? both.slice(1, 2 * taps, 3 * taps).sigmoid() : tk::Tensor(),
                       *weight, stride);
  };
}

inline Layer pose_bottleneck(const tk::Scope& s, const BlockShape& shape, const UnitStyle& unit,
                             const PoseTrunkOptions& options) {
  const int64_t out = shape.out;
  UnitStyle last = unit;
  // Sixteen random blocks at full strength scramble where things are. So a block starts out near
  // its shortcut, unless that has a stride and passes over pixels.
  if (shape.in == out) last.norm.first_scale = 0.1;
  const Sequential body{unit(s / "conv1", s / "bn1", shape.in, out / 4, {}),
                        spatial_conv(s, out / 4, shape.stride, options),
                        tk::nn::BatchNorm(s / "bn2", out / 4), tk::relu,
                        last(s / "conv3", s / "bn3", out / 4, out, {}, nullptr)};
  if (!options.gated || shape.in == out) return residual(s, shape, unit, body);

  const tk::Scope down = s / "downsample";
  const Layer shortcut = unit(down / 0, down / 1, shape.in, out, {.stride = shape.stride}, nullptr);
  const tk::Scope fc = s.outside_backbone() / "se" / "fc";
  const Sequential excite{tk::nn::Linear(fc / 0, out, out), tk::relu,
                          tk::nn::Linear(fc / 2, out, out), tk::sigmoid};
  return [=](const tk::Tensor& x) {
    const tk::Tensor y = body(x);
    return relu(y * excite(y.mean({2, 3})).reshape({-1, out, 1, 1}) + shortcut(x));
  };
}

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
  const Trunk trunk(s, resnet_stem(s, input_channels(setup)), blocks,
                    [&](const auto&... place) { return pose_bottleneck(place..., options); });
  return [trunk](const tk::Tensor& image) { return trunk(image).back(); };
}

/// A network that is one layer after another.
class PoseNetwork {
 public:
  void forward(const tk::Record& batch, tk::Record& outputs) const {
    outputs.set("heatmaps", layers_(batch["image"]), TK_ROLE_HEATMAP);
  }

 protected:
  void add(Layer layer) { layers_.push_back(std::move(layer)); }
  void add_shuffle() {
    add([](const tk::Tensor& x) { return pixel_shuffle(x, 2); });
  }

 private:
  Sequential layers_;
};

}  // namespace common
