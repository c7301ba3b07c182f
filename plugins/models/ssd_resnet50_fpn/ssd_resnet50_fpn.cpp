// SSD on a feature pyramid over ResNet-50. Tensor names follow MindSpore's implementation, and
// sizes in comments are for a 640x640 input.
#include <array>

#include "common/boxes/ssd_heads.hpp"
#include "common/boxes/ssd_pyramid.hpp"

namespace {

using tk::Tensor;

class ResNet50 {
 public:
  static constexpr std::array<int64_t, 3> kChannels{512, 1024, 2048};

  ResNet50(const tk::Scope& scope, const tk::Setup& setup)
      : trunk_(common::resnet50((scope / "resnet").backbone(),
                                setup.description["channels"].as<int64_t>(), style(setup))) {}

  std::array<Tensor, 3> operator()(const Tensor& image) const {
    const std::array<Tensor, 4> stages = trunk_(image);
    return {stages[1], stages[2], stages[3]};  // [B, 512, 80, 80], then 40 and 20
  }

 private:
  static common::UnitStyle style(const tk::Setup& setup) {
    common::UnitStyle unit = common::backbone_style(setup, common::kSlowestNorm);
    unit.zero_init_residual = true;
    return unit;
  }

  common::Trunk trunk_;
};

using SsdResNet50Fpn = common::Ssd<common::SsdPyramid<ResNet50>, common::TowerHead>;

}  // namespace

TK_PLUGIN(tk::model<SsdResNet50Fpn>("ssd_resnet50_fpn"))
