// SSD on MobileNetV2. Tensor names follow MindSpore's implementation, and sizes in comments are for
// a 300x300 input.
#include <array>
#include <string>
#include <vector>

#include "common/boxes/ssd_heads.hpp"

namespace {

using tk::concat;
using tk::Scope;
using tk::Tensor;
using tk::nn::Layer;
using tk::nn::Sequential;

/// Of a convolution and of its batch norm.
using Names = std::array<std::string, 2>;

/// The names that a block's unit has in a sequence of layers, such as MindSpore's or torchvision's.
/// All but the last unit are nested, with their activation, under `nest`.
Names in_sequence(const std::string& block, size_t unit, bool last, const std::string& nest) {
  const std::string here = concat(block, ".conv.", unit);
  if (last) return {here, concat(block, ".conv.", unit + 1)};
  return {here + nest + ".0", here + nest + ".1"};
}

using Scopes = std::array<Scope, 2>;

/// Widens to `hidden` channels unless it has them, filters each, and narrows. `place(index,
/// is_depthwise, is_last)` names a unit.
Layer inverted_residual(const common::BlockShape& shape, int64_t hidden,
                        const common::UnitStyle& unit,
                        const std::function<Scopes(size_t, bool, bool)>& place) {
  Sequential body;
  size_t count = 0;
  const auto add = [&](int64_t in, int64_t out, const tk::nn::ConvOptions& options,
                       const Layer& activation) {
    const auto [conv, norm] = place(count++, options.groups > 1, !activation);
    body.push_back(unit(conv, norm, in, out, options, activation));
  };
  if (hidden != shape.in) add(shape.in, hidden, {}, tk::relu6);
  add(hidden, hidden, {.kernel = 3, .stride = shape.stride, .groups = hidden}, tk::relu6);
  add(hidden, shape.out, {}, nullptr);
  if (shape.stride != 1 || shape.in != shape.out) return body;
  return [body](const Tensor& x) { return body(x) + x; };
}

/// A unit's scopes in the backbone, under timm's names, with torchvision's as their aliases.
Scopes in_backbone(const tk::Setup& setup, const Names& ours, const Names& timm,
                   const Names& torchvision) {
  const Scope root = (Scope() / "backbone").backbone();
  for (const size_t i : {0, 1}) setup.describe["backbone_aliases"].set(torchvision[i], timm[i]);
  return {root.child(ours[0], timm[0]), root.child(ours[1], timm[1])};
}

class Backbone {
 public:
  explicit Backbone(const tk::Setup& setup)
      : unit_(common::backbone_style(setup, common::kSlowNorm)) {
    const auto single = [&](const std::string& ours, const Names& timm,
                            const std::string& torchvision, int64_t in, int64_t out,
                            const tk::nn::ConvOptions& options) {
      const auto [conv, norm] = in_backbone(setup, {ours + ".features.0", ours + ".features.1"},
                                            timm, {torchvision + ".0", torchvision + ".1"});
      return unit_(conv, norm, in, out, options, tk::relu6);
    };
    early_.push_back(single("features_1.0", {"conv_stem", "bn1"}, "features.0",
                            setup.description["channels"].as<int64_t>(), 32,
                            {.kernel = 3, .stride = 2}));
    add_blocks(setup);
    late_.push_back(single("features_2.4", {"conv_head", "bn2"}, "features.18", 320, 1280, {}));
    // A second copy of the next block's first unit.
    branch_ = single("expand_layer_conv_13", {"blocks.5.0.conv_pw", "blocks.5.0.bn1"},
                     "features.14.conv.0", 96, 576, {});
  }

  std::vector<Tensor> operator()(const Tensor& image) const {
    const Tensor x = early_(image);  // [B, 96, 19, 19]
    return {branch_(x), late_(x)};   // [B, 576, 19, 19] and [B, 1280, 10, 10]
  }

 private:
  void add_blocks(const tk::Setup& setup) {
    // Expansion, channels, blocks and the first block's stride.
    constexpr std::array<std::array<int64_t, 4>, 7> kStages{{{1, 16, 1, 1},
                                                             {6, 24, 2, 2},
                                                             {6, 32, 3, 2},
                                                             {6, 64, 4, 2},
                                                             {6, 96, 3, 1},
                                                             {6, 160, 3, 2},
                                                             {6, 320, 1, 1}}};
    constexpr int64_t kEarly = 13;
    int64_t in = 32;
    int64_t number = 1;
    for (size_t stage = 0; stage < kStages.size(); ++stage) {
      const auto [expansion, out, count, stride] = kStages[stage];
      for (int64_t i = 0; i < count; ++i, ++number, in = out) {
        const std::string ours = number <= kEarly ? concat("features_1.", number)
                                                  : concat("features_2.", number - kEarly - 1);
        const auto place = [&](size_t unit, bool depthwise, bool last) {
          const std::string timm = concat("blocks.", stage, ".", i, ".");
          const char* conv = depthwise ? "conv_dw" : unit < 2 ? "conv_pw" : "conv_pwl";
          return in_backbone(setup, in_sequence(ours, unit, last, ".features"),
                             {timm + conv, concat(timm, "bn", unit + 1)},
                             in_sequence(concat("features.", number), unit, last, ""));
        };
        Sequential& half = number <= kEarly ? early_ : late_;
        half.push_back(
            inverted_residual({in, out, i == 0 ? stride : 1}, expansion * in, unit_, place));
      }
    }
  }

  common::UnitStyle unit_;
  Sequential early_;
  Sequential late_;
  Layer branch_;
};

struct Features {
  Backbone backbone;
  std::vector<Layer> extras;
  std::vector<common::SsdLevel> levels;

  explicit Features(const tk::Setup& setup)
      : backbone(setup),
        levels{{576, 3, common::halved(common::ssd_input_size(setup), 4)},
               {1280, 6, common::halved(common::ssd_input_size(setup), 5)}} {
    add_extra(256, 512);  // [B, 512, 5, 5]
    add_extra(128, 256);  // [B, 256, 3, 3]
    add_extra(128, 256);  // [B, 256, 2, 2]
    add_extra(64, 128);   // [B, 128, 1, 1]
  }

  void add_extra(int64_t hidden, int64_t out) {
    const auto place = [&](size_t unit, bool /*depthwise*/, bool last) {
      const Names names =
          in_sequence(concat("multi_residual.", extras.size()), unit, last, ".features");
      return Scopes{Scope() / names[0], Scope() / names[1]};
    };
    extras.push_back(inverted_residual({levels.back().channels, out, 2}, hidden,
                                       common::ssd_style(common::kSlowNorm), place));
    levels.push_back({out, 6, common::halved(levels.back().size)});
  }

  std::vector<Tensor> operator()(const Tensor& image) const {
    std::vector<Tensor> maps = backbone(image);
    for (const Layer& extra : extras) maps.push_back(relu6(extra(maps.back())));
    return maps;
  }
};

using SsdMobileNetV2 = common::Ssd<Features, common::DepthwiseHead>;

}  // namespace

TK_PLUGIN(tk::model<SsdMobileNetV2>("ssd_mobilenet_v2"))
