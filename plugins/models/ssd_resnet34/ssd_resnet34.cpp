// SSD on the first three stages of ResNet-34. Tensor names follow MindSpore's implementation, and
// sizes in comments are for a 300x300 input.
#include <optional>
#include <vector>

#include "common/boxes/ssd_heads.hpp"

namespace {

using common::SsdUnit;
using tk::Scope;
using tk::Tensor;
using tk::nn::Conv;

constexpr common::SsdStyle kStyle{.norm = common::kPlainNorm, .same_padding = false};

struct BasicBlock {
  SsdUnit first;
  SsdUnit second;
  std::optional<SsdUnit> shortcut;

  BasicBlock(const Scope& s, int64_t in, int64_t out, int64_t stride)
      : first(s / "conv1", s / "bn1", {in, out, 3, stride}, kStyle),
        second(s / "conv2", s / "bn2", {out, out, 3}, kStyle) {
    if (in == out && stride == 1) return;
    const Scope down = s.child("down_sample_layer", "downsample");
    shortcut = {down / 0, down / 1, {in, out, 1, stride}, kStyle};
  }

  Tensor operator()(const Tensor& x) const {
    const Tensor y = second(relu(first(x)));
    return relu(y + (shortcut ? (*shortcut)(x) : x));
  }
};

struct Backbone {
  SsdUnit stem;
  std::vector<BasicBlock> blocks;

  Backbone(const Scope& s, int64_t channels)
      : stem(s / "conv1", s / "bn1", {channels, 64, 7, 2}, kStyle) {
    add_stage(s / "layer1", 3, 64, 64, 1);    // [B, 64, 75, 75]
    add_stage(s / "layer2", 4, 64, 128, 2);   // [B, 128, 38, 38]
    add_stage(s / "layer3", 6, 128, 256, 1);  // [B, 256, 38, 38]
  }

  void add_stage(const Scope& s, int64_t depth, int64_t in, int64_t out, int64_t stride) {
    for (int64_t i = 0; i < depth; ++i)
      blocks.emplace_back(s / i, i == 0 ? in : out, out, i == 0 ? stride : 1);
  }

  Tensor operator()(Tensor x) const {
    x = relu(stem(x));  // [B, 64, 150, 150]
    x = common::ssd_max_pool(x, /*same_padding=*/true);
    for (const BasicBlock& block : blocks) x = block(x);
    return x;
  }
};

struct Extra {
  Conv squeeze;
  Conv expand;

  Tensor operator()(const Tensor& x) const { return relu(expand(relu(squeeze(x)))); }
};

struct Features {
  Backbone backbone;
  std::vector<Extra> extras;
  std::vector<common::SsdLevel> levels;

  explicit Features(const tk::Setup& setup)
      : backbone((Scope() / "feature_extractor.module").backbone(),
                 setup.description["channels"].as<int64_t>()),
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
        {{s / 0, levels.back().channels, hidden, {.weight_init = common::ssd_weight_init()}},
         {s / 2, hidden, out, shrink.options}});
    levels.push_back({out, anchors, shrink.size});
  }

  std::vector<Tensor> operator()(const Tensor& image) const {
    std::vector<Tensor> maps{backbone(image)};
    for (const Extra& extra : extras) maps.push_back(extra(maps.back()));
    return maps;
  }
};

using SsdResNet34 = common::Ssd<Features, common::DepthwiseHead>;

}  // namespace

TK_PLUGIN(tk::model<SsdResNet34>("ssd_resnet34"))
