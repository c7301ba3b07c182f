// SSD on MobileNetV2. Tensor names follow MindSpore's implementation, and sizes in comments are for
// a 300x300 input.
#include <array>
#include <string>
#include <vector>

#include "common/boxes/ssd_heads.hpp"

namespace {

using common::SsdUnit;
using common::UnitShape;
using tk::concat;
using tk::Scope;
using tk::Tensor;

/// Of a convolution and of its batch norm.
using Names = std::array<std::string, 2>;

/// The names that a block's unit has in a sequence of layers, such as MindSpore's or torchvision's.
/// All but the last unit are nested, with their activation, under `nest`.
Names in_sequence(const std::string& block, size_t unit, bool last, const std::string& nest) {
  const std::string here = concat(block, ".conv.", unit);
  if (last) return {here, concat(block, ".conv.", unit + 1)};
  return {here + nest + ".0", here + nest + ".1"};
}

/// Widens to `hidden` channels unless it has them, filters each, and narrows.
class InvertedResidual {
 public:
  /// `make(index, is_last, shape)` declares a unit.
  template <class Make>
  InvertedResidual(int64_t in, int64_t hidden, int64_t out, int64_t stride, const Make& make)
      : adds_input_(stride == 1 && in == out) {
    if (hidden != in) units_.push_back(make(0, false, UnitShape{in, hidden}));
    units_.push_back(make(units_.size(), false, UnitShape{hidden, hidden, 3, stride, true}));
    units_.push_back(make(units_.size(), true, UnitShape{hidden, out}));
  }

  Tensor operator()(const Tensor& x) const {
    Tensor y = x;
    for (size_t i = 0; i + 1 < units_.size(); ++i) y = relu6(units_[i](y));
    y = units_.back()(y);
    return adds_input_ ? y + x : y;
  }

 private:
  bool adds_input_;
  std::vector<SsdUnit> units_;
};

/// Declares the backbone's units under timm's names, and describes torchvision's as their aliases.
struct Declarer {
  const tk::Setup& setup;

  SsdUnit operator()(const Names& ours, const Names& timm, const Names& torchvision,
                     const UnitShape& shape) const {
    const Scope root = (Scope() / "backbone").backbone();
    for (const size_t i : {0, 1}) setup.describe["backbone_aliases"].set(torchvision[i], timm[i]);
    return {root.child(ours[0], timm[0]), root.child(ours[1], timm[1]), shape,
            common::backbone_style(setup, common::kSlowNorm)};
  }
};

class Backbone {
 public:
  explicit Backbone(const Declarer& declare)
      : stem_(declare({"features_1.0.features.0", "features_1.0.features.1"}, {"conv_stem", "bn1"},
                      {"features.0.0", "features.0.1"},
                      {declare.setup.description["channels"].as<int64_t>(), 32, 3, 2})),
        blocks_(make_blocks(declare)),
        top_(declare({"features_2.4.features.0", "features_2.4.features.1"}, {"conv_head", "bn2"},
                     {"features.18.0", "features.18.1"}, {320, 1280})),
        // A second copy of the next block's first unit.
        branch_(declare({"expand_layer_conv_13.features.0", "expand_layer_conv_13.features.1"},
                        {"blocks.5.0.conv_pw", "blocks.5.0.bn1"},
                        {"features.14.conv.0.0", "features.14.conv.0.1"}, {96, 576})) {}

  std::vector<Tensor> operator()(Tensor x) const {
    x = relu6(stem_(x));                                           // [B, 32, 150, 150]
    for (size_t i = 0; i < kBeforeBranch; ++i) x = blocks_[i](x);  // [B, 96, 19, 19]
    const Tensor fine = relu6(branch_(x));                         // [B, 576, 19, 19]
    for (size_t i = kBeforeBranch; i < blocks_.size(); ++i) x = blocks_[i](x);
    return {fine, relu6(top_(x))};  // [B, 1280, 10, 10]
  }

 private:
  static constexpr size_t kBeforeBranch = 13;

  static std::vector<InvertedResidual> make_blocks(const Declarer& declare) {
    // Expansion, channels, blocks and the first block's stride.
    constexpr std::array<std::array<int64_t, 4>, 7> kStages{{{1, 16, 1, 1},
                                                             {6, 24, 2, 2},
                                                             {6, 32, 3, 2},
                                                             {6, 64, 4, 2},
                                                             {6, 96, 3, 1},
                                                             {6, 160, 3, 2},
                                                             {6, 320, 1, 1}}};
    std::vector<InvertedResidual> blocks;
    int64_t in = 32;
    for (size_t stage = 0; stage < kStages.size(); ++stage) {
      const auto [expansion, out, count, stride] = kStages[stage];
      for (int64_t i = 0; i < count; ++i, in = out) {
        const size_t number = blocks.size() + 1;
        const std::string ours = number <= kBeforeBranch
                                     ? concat("features_1.", number)
                                     : concat("features_2.", number - kBeforeBranch - 1);
        const auto make = [&](size_t unit, bool last, const UnitShape& shape) {
          const std::string timm = concat("blocks.", stage, ".", i, ".");
          const char* conv = shape.depthwise ? "conv_dw" : unit < 2 ? "conv_pw" : "conv_pwl";
          return declare(in_sequence(ours, unit, last, ".features"),
                         {timm + conv, concat(timm, "bn", unit + 1)},
                         in_sequence(concat("features.", number), unit, last, ""), shape);
        };
        blocks.emplace_back(in, expansion * in, out, i == 0 ? stride : 1, make);
      }
    }
    return blocks;
  }

  SsdUnit stem_;
  std::vector<InvertedResidual> blocks_;
  SsdUnit top_;
  SsdUnit branch_;
};

struct Features {
  Backbone backbone;
  std::vector<InvertedResidual> extras;
  std::vector<common::SsdLevel> levels;

  explicit Features(const tk::Setup& setup)
      : backbone({setup}),
        levels{{576, 3, common::halved(common::ssd_input_size(setup), 4)},
               {1280, 6, common::halved(common::ssd_input_size(setup), 5)}} {
    add_extra(256, 512);  // [B, 512, 5, 5]
    add_extra(128, 256);  // [B, 256, 3, 3]
    add_extra(128, 256);  // [B, 256, 2, 2]
    add_extra(64, 128);   // [B, 128, 1, 1]
  }

  void add_extra(int64_t hidden, int64_t out) {
    const std::string block = concat("multi_residual.", extras.size());
    const auto make = [&](size_t unit, bool last, const UnitShape& shape) {
      const Names names = in_sequence(block, unit, last, ".features");
      return SsdUnit(Scope() / names[0], Scope() / names[1], shape, {common::kSlowNorm});
    };
    extras.emplace_back(levels.back().channels, hidden, out, 2, make);
    levels.push_back({out, 6, common::halved(levels.back().size)});
  }

  std::vector<Tensor> operator()(const Tensor& image) const {
    std::vector<Tensor> maps = backbone(image);
    for (const InvertedResidual& extra : extras) maps.push_back(relu6(extra(maps.back())));
    return maps;
  }
};

using SsdMobileNetV2 = common::Ssd<Features, common::DepthwiseHead>;

}  // namespace

TK_PLUGIN(tk::model<SsdMobileNetV2>("ssd_mobilenet_v2"))
