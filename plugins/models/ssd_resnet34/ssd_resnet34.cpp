// SSD on the first three stages of ResNet-34. Tensor names follow MindSpore's implementation, and
// sizes in comments are for a 300x300 input.
#include <vector>

#include "common/boxes/ssd_heads.hpp"

namespace {

using tk::Scope;
using tk::Tensor;
using tk::nn::Conv;
using tk::nn::Sequential;

Sequential resnet34(const Scope& s, int64_t channels) {
  const common::UnitStyle unit = common::ssd_style(common::kPlainNorm, /*same_padding=*/false);
  Sequential layers{common::resnet_stem(s, channels, unit),  // [B, 64, 150, 150]
                    [](const Tensor& x) { return common::stem_pool(x, /*same_padding=*/true); }};
  const auto add_stage = [&](const char* name, int64_t depth, common::BlockShape shape) {
    for (int64_t i = 0; i < depth; ++i, shape = {shape.out, shape.out})
      layers.push_back(common::basic_block(s / name / i, shape, unit));
  };
  add_stage("layer1", 3, {64, 64});      // [B, 64, 75, 75]
  add_stage("layer2", 4, {64, 128, 2});  // [B, 128, 38, 38]
  add_stage("layer3", 6, {128, 256});    // [B, 256, 38, 38]
  return layers;
}

struct Features {
  Sequential backbone;
  std::vector<Sequential> extras;
  std::vector<common::SsdLevel> levels;

  explicit Features(const tk::Setup& setup)
      : backbone(resnet34((Scope() / "feature_extractor.module").backbone(),
                          setup.description["channels"].as<int64_t>())),
        levels{{256, 4, common::halved(common::ssd_input_size(setup), 3)}} {
    const Scope blocks = Scope() / "feature_extractor.additional_blocks";
    add_extra(blocks / 0, 256, 512, 2, 6);  // [B, 512, 19, 19]
    add_extra(blocks / 1, 256, 512, 2, 6);  // [B, 512, 10, 10]
    add_extra(blocks / 2, 128, 256, 2, 6);  // [B, 256, 5, 5]
    add_extra(blocks / 3, 128, 256, 1, 4);  // [B, 256, 3, 3]
    add_extra(blocks / 4, 128, 256, 1, 4);  // [B, 256, 1, 1]
  }

  void add_extra(const Scope& s, int64_t hidden, int64_t out, int64_t stride, int64_t anchors) {
    common::Shrink shrink(levels.back().size, stride);
    shrink.options.weight_init = common::ssd_weight_init();
    extras.push_back(
        {Conv(s / 0, levels.back().channels, hidden, {.weight_init = common::ssd_weight_init()}),
         tk::relu, Conv(s / 2, hidden, out, shrink.options), tk::relu});
    levels.push_back({out, anchors, shrink.size});
  }

  std::vector<Tensor> operator()(const Tensor& image) const {
    std::vector<Tensor> maps{backbone(image)};
    for (const Sequential& extra : extras) maps.push_back(extra(maps.back()));
    return maps;
  }
};

using SsdResNet34 = common::Ssd<Features, common::DepthwiseHead>;

}  // namespace

TK_PLUGIN(tk::model<SsdResNet34>("ssd_resnet34"))
