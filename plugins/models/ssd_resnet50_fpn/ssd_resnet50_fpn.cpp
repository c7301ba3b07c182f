// SSD on a feature pyramid over ResNet-50. Tensor names follow MindSpore's implementation, and
// sizes in comments are for a 640x640 input.
#include <array>
#include <optional>
#include <vector>

#include "common/ssd_heads.hpp"
#include "common/ssd_pyramid.hpp"

namespace {

using common::SsdStyle;
using common::SsdUnit;
using tk::Scope;
using tk::Tensor;

/// It starts out as its shortcut, since its last batch norm's scale starts at 0.
struct Bottleneck {
  SsdUnit reduce;
  SsdUnit spatial;
  SsdUnit expand;
  std::optional<SsdUnit> shortcut;

  Bottleneck(const Scope& s, int64_t in, int64_t out, int64_t stride, const SsdStyle& style)
      : reduce(s / "conv1", s / "bn1", {in, out / 4}, style),
        spatial(s / "conv2", s / "bn2", {out / 4, out / 4, 3, stride}, style),
        expand(s / "conv3", s / "bn3", {out / 4, out}, from_zero(style)) {
    if (in == out) return;
    const Scope down = s.child("down_sample_layer", "downsample");
    shortcut = {down / 0, down / 1, {in, out, 1, stride}, style};
  }

  static SsdStyle from_zero(SsdStyle style) {
    style.norm.first_scale = 0;
    return style;
  }

  Tensor operator()(const Tensor& x) const {
    const Tensor y = expand(relu(spatial(relu(reduce(x)))));
    return relu(y + (shortcut ? (*shortcut)(x) : x));
  }
};

class ResNet50 {
 public:
  static constexpr std::array<int64_t, 3> kChannels{512, 1024, 2048};

  ResNet50(const Scope& scope, const tk::Setup& setup)
      : ResNet50((scope / "resnet").backbone(), setup.description["channels"].as<int64_t>(),
                 common::backbone_style(setup, common::kSlowestNorm)) {}

  std::array<Tensor, 3> operator()(Tensor x) const {
    x = common::ssd_max_pool(relu(stem_(x)), same_padding_);  // [B, 64, 160, 160]
    std::array<Tensor, 3> outputs;
    for (size_t stage = 0; stage < stages_.size(); ++stage) {
      for (const Bottleneck& block : stages_[stage]) x = block(x);
      if (stage >= 1) outputs[stage - 1] = x;  // [B, 512, 80, 80], then 40 and 20
    }
    return outputs;
  }

 private:
  ResNet50(const Scope& s, int64_t channels, const SsdStyle& style)
      : same_padding_(style.same_padding),
        stem_(s / "conv1", s / "bn1", {channels, 64, 7, 2}, style) {
    constexpr std::array kDepths{3, 4, 6, 3};
    int64_t in = 64;
    for (size_t stage = 0; stage < stages_.size(); ++stage) {
      const int64_t out = int64_t{256} << stage;
      for (int64_t i = 0; i < kDepths[stage]; ++i, in = out) {
        stages_[stage].emplace_back(s / tk::concat("layer", stage + 1) / i, in, out,
                                    i == 0 && stage > 0 ? 2 : 1, style);
      }
    }
  }

  bool same_padding_;
  SsdUnit stem_;
  std::array<std::vector<Bottleneck>, 4> stages_;
};

using SsdResNet50Fpn = common::Ssd<common::SsdPyramid<ResNet50>, common::TowerHead>;

}  // namespace

TK_PLUGIN(tk::model<SsdResNet50Fpn>("ssd_resnet50_fpn"))
