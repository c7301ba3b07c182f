// SSD on a feature pyramid over ResNet-50. Tensor names follow MindSpore's implementation, and
// sizes in comments are for a 640x640 input.
#include <array>
#include <optional>

#include "common/backbones/resnet.hpp"
#include "common/boxes/ssd_heads.hpp"
#include "common/boxes/ssd_pyramid.hpp"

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

  Bottleneck(const Scope& s, const common::BlockShape& shape, const SsdStyle& style)
      : reduce(s / "conv1", s / "bn1", {shape.in, shape.planes}, style),
        spatial(s / "conv2", s / "bn2", {shape.planes, shape.planes, 3, shape.stride}, style),
        expand(s / "conv3", s / "bn3", {shape.planes, 4 * shape.planes}, from_zero(style)) {
    if (!shape.first) return;
    const Scope down = s.child("down_sample_layer", "downsample");
    shortcut = {down / 0, down / 1, {shape.in, 4 * shape.planes, 1, shape.stride}, style};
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

  std::array<Tensor, 3> operator()(const Tensor& image) const {
    const std::array<Tensor, 4> stages = trunk_(image);
    return {stages[1], stages[2], stages[3]};  // [B, 512, 80, 80], then 40 and 20
  }

 private:
  ResNet50(const Scope& s, int64_t channels, const SsdStyle& style)
      : trunk_(common::Trunk::of<Bottleneck>(
            s, SsdUnit(s / "conv1", s / "bn1", {channels, 64, 7, 2}, style), {3, 4, 6, 3}, style)) {
    trunk_.set_pooling(
        [same = style.same_padding](const Tensor& x) { return common::ssd_max_pool(x, same); });
  }

  common::Trunk trunk_;
};

using SsdResNet50Fpn = common::Ssd<common::SsdPyramid<ResNet50>, common::TowerHead>;

}  // namespace

TK_PLUGIN(tk::model<SsdResNet50Fpn>("ssd_resnet50_fpn"))
