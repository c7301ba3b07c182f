// SSD on a feature pyramid over MobileNetV1. Tensor names follow MindSpore's implementation, and
// sizes in comments are for a 640x640 input.
#include <array>
#include <string>

#include "common/boxes/ssd_heads.hpp"
#include "common/boxes/ssd_pyramid.hpp"

namespace {

using tk::concat;
using tk::Tensor;

class MobileNetV1 {
 public:
  static constexpr std::array<int64_t, 3> kChannels{256, 512, 1024};

  MobileNetV1(const tk::Scope& scope, const tk::Setup& setup) {
    const tk::Scope root = (scope / "mobilenet_v1.network").backbone();
    const common::UnitStyle unit = common::backbone_style(setup, common::kPlainNorm);
    int64_t number = 0;
    // `conv` and `norm` are timm's names.
    const auto add = [&](size_t stage, const std::string& conv, const std::string& norm, int64_t in,
                         int64_t out, const tk::nn::ConvOptions& options) {
      stages_[stage].push_back(unit(root.child(concat(number, ".0"), conv),
                                    root.child(concat(number, ".1"), norm), in, out, options,
                                    tk::relu6));
      ++number;
    };

    int64_t in = 32;
    add(0, "conv_stem", "bn1", setup.description["channels"].as<int64_t>(), in,
        {.kernel = 3, .stride = 2});
    constexpr std::array kPairs{1, 2, 2, 6, 2};
    for (size_t stage = 0; stage < stages_.size(); ++stage) {
      const int64_t out = int64_t{64} << stage;
      for (int i = 0; i < kPairs[stage]; ++i, in = out) {
        const std::string pair = concat("blocks.", stage, ".", i);
        add(stage, pair + ".conv_dw", pair + ".bn1", in, in,
            {.kernel = 3, .stride = i == 0 && stage > 0 ? 2 : 1, .groups = in});
        add(stage, pair + ".conv_pw", pair + ".bn2", in, out, {});
      }
    }
  }

  std::array<Tensor, 3> operator()(const Tensor& image) const {
    const Tensor fine = stages_[2](stages_[1](stages_[0](image)));  // [B, 256, 80, 80]
    const Tensor middle = stages_[3](fine);                         // [B, 512, 40, 40]
    return {fine, middle, stages_[4](middle)};                      // [B, 1024, 20, 20]
  }

 private:
  std::array<tk::nn::Sequential, 5> stages_;
};

using SsdMobileNetV1Fpn = common::Ssd<common::SsdPyramid<MobileNetV1>, common::TowerHead>;

}  // namespace

TK_PLUGIN(tk::model<SsdMobileNetV1Fpn>("ssd_mobilenet_v1_fpn"))
