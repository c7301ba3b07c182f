// SSD on the first three stages of ResNet-34. Tensor names follow MindSpore's implementation, and
// sizes in comments are for a 300x300 input.
#include <optional>
#include <vector>

#include "common/objects.hpp"
#include "common/ssd_heads.hpp"

namespace {

using tk::Scope;
using tk::Tensor;
using tk::nn::BatchNorm;
using tk::nn::Conv;

Conv conv(const Scope& scope, int64_t in, int64_t out, tk::nn::ConvOptions options) {
  options.weight_init = common::ssd_weight_init();
  return {scope, in, out, options};
}

BatchNorm norm(const Scope& scope, int64_t channels) {
  return {scope, channels, {.count_batches = false}};
}

common::Size halved(common::Size size) { return {(size.height + 1) / 2, (size.width + 1) / 2}; }

struct BasicBlock {
  Conv conv1;
  BatchNorm bn1;
  Conv conv2;
  BatchNorm bn2;
  std::optional<std::pair<Conv, BatchNorm>> shortcut;

  BasicBlock(const Scope& s, int64_t in, int64_t out, int64_t stride)
      : conv1(conv(s / "conv1", in, out, {.kernel = 3, .stride = stride})),
        bn1(norm(s / "bn1", out)),
        conv2(conv(s / "conv2", out, out, {.kernel = 3})),
        bn2(norm(s / "bn2", out)) {
    if (in == out && stride == 1) return;
    const Scope down = s.child("down_sample_layer", "downsample");
    shortcut = {conv(down / 0, in, out, {.stride = stride}), norm(down / 1, out)};
  }

  Tensor operator()(const Tensor& x) const {
    const Tensor y = bn2(conv2(relu(bn1(conv1(x)))));
    return relu(y + (shortcut ? shortcut->second(shortcut->first(x)) : x));
  }
};

struct Backbone {
  Conv conv1;
  BatchNorm bn1;
  std::vector<BasicBlock> blocks;

  Backbone(const Scope& s, int64_t channels)
      : conv1(conv(s / "conv1", channels, 64, {.kernel = 7, .stride = 2})),
        bn1(norm(s / "bn1", 64)) {
    add_stage(s / "layer1", 3, 64, 64, 1);    // [B, 64, 75, 75]
    add_stage(s / "layer2", 4, 64, 128, 2);   // [B, 128, 38, 38]
    add_stage(s / "layer3", 6, 128, 256, 1);  // [B, 256, 38, 38]
  }

  void add_stage(const Scope& s, int64_t depth, int64_t in, int64_t out, int64_t stride) {
    for (int64_t i = 0; i < depth; ++i)
      blocks.emplace_back(s / i, i == 0 ? in : out, out, i == 0 ? stride : 1);
  }

  Tensor operator()(Tensor x) const {
    x = relu(bn1(conv1(x)));  // [B, 64, 150, 150]
    // "Same" padding: one cell on both sides of an odd length, and one after an even length.
    x = max_pool2d(x, {.kernel = 3, .padding = {x.size(2) % 2, x.size(3) % 2}, .ceil_mode = true});
    for (const BasicBlock& block : blocks) x = block(x);
    return x;
  }
};

struct Extra {
  Conv squeeze;
  Conv expand;

  Tensor operator()(const Tensor& x) const { return relu(expand(relu(squeeze(x)))); }
};

struct FeatureExtractor {
  Backbone backbone;
  std::vector<Extra> extras;
  std::vector<common::SsdLevel> levels;

  FeatureExtractor(const Scope& s, int64_t channels, common::Size input)
      : backbone((s / "module").backbone(), channels),
        levels{{256, 4, halved(halved(halved(input)))}} {
    const Scope blocks = s / "additional_blocks";
    add_extra(blocks / 0, 256, 512, 2, 6);  // [B, 512, 19, 19]
    add_extra(blocks / 1, 256, 512, 2, 6);  // [B, 512, 10, 10]
    add_extra(blocks / 2, 128, 256, 2, 6);  // [B, 256, 5, 5]
    add_extra(blocks / 3, 128, 256, 1, 4);  // [B, 256, 3, 3]
    add_extra(blocks / 4, 128, 256, 1, 4);  // [B, 256, 1, 1]
  }

  void add_extra(const Scope& s, int64_t hidden, int64_t out, int64_t stride, int64_t anchors) {
    const auto [in, ignored, size] = levels.back();
    // At stride 1 there is no padding, unless a small input has left too few cells for that.
    const auto padding = [&](int64_t cells) -> int64_t { return stride == 2 || cells < 3 ? 1 : 0; };
    const auto result = [&](int64_t cells) {
      return (cells + 2 * padding(cells) - 3) / stride + 1;
    };
    const tk::nn::Sizes paddings(padding(size.height), padding(size.width));
    extras.push_back(
        {conv(s / 0, in, hidden, {}),
         conv(s / 2, hidden, out, {.kernel = 3, .stride = stride, .padding = paddings})});
    levels.push_back({out, anchors, {result(size.height), result(size.width)}});
  }

  std::vector<Tensor> operator()(const Tensor& image) const {
    std::vector<Tensor> maps{backbone(image)};
    for (const Extra& extra : extras) maps.push_back(extra(maps.back()));
    return maps;
  }
};

class SsdResNet34 {
 public:
  explicit SsdResNet34(const tk::Setup& setup)
      : features_(Scope() / "feature_extractor", setup.description["channels"].as<int64_t>(),
                  common::parse_size(setup.description["input_size"], "input_size")),
        heads_(Scope() / "multi_box", features_.levels,
               std::ssize(common::class_names(setup.description)),
               setup.options["class_prior"].as<double>(), setup.describe) {}

  void forward(const tk::Record& batch, tk::Record& outputs) const {
    heads_(features_(batch["image"]), outputs);
  }

 private:
  FeatureExtractor features_;
  common::SsdHeads heads_;
};

}  // namespace

TK_PLUGIN(tk::model<SsdResNet34>("ssd_resnet34"))
