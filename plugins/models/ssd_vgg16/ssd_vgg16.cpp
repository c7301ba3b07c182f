// SSD on VGG-16. Tensor names follow MindSpore's implementation, and sizes in comments are for a
// 300x300 input.
#include <array>
#include <cmath>
#include <vector>

#include "common/boxes/ssd_heads.hpp"

namespace {

using tk::concat;
using tk::Scope;
using tk::Tensor;
using tk::nn::Conv;

/// With `compat`, it has no bias. Otherwise its weights keep the signal's size, as they must where
/// there is no batch norm.
Conv conv(const Scope& s, int64_t in, int64_t out, tk::nn::ConvOptions options, bool compat) {
  const auto kernel = static_cast<double>(options.kernel.over(2)[0]);
  options.bias = !compat;
  options.bias_init = tk::Init::constant(0);
  options.weight_init = compat ? common::ssd_weight_init()
                               : tk::Init::normal(std::sqrt(2 / static_cast<double>(in)) / kernel);
  return {s, in, out, options};
}

class Backbone {
 public:
  Backbone(const tk::Setup& setup, bool compat) {
    const Scope root = (Scope() / "backbone").backbone();
    const bool normed = setup.options["batch_norm"].as<bool>();
    const int64_t layers = normed ? 3 : 2;  // For each convolution, with its ReLU.
    auto in = setup.description["channels"].as<int64_t>();
    int64_t position = 0;  // In torchvision's and timm's one sequence, which has the pools too.
    for (size_t block = 0; block < blocks_.size(); ++block, ++position) {
      const int64_t out = int64_t{64} << std::min<size_t>(block, 3);
      for (int64_t i = 0; i < (block < 2 ? 2 : 3); ++i, position += layers, in = out) {
        const auto layer = [&](int64_t offset) {
          return root.child(concat("b", block + 1, ".", i * layers + offset),
                            concat("features.", position + offset));
        };
        blocks_[block].push_back(conv(layer(0), in, out, {.kernel = 3}, compat));
        if (normed) blocks_[block].push_back(tk::nn::BatchNorm(layer(1), out, common::kPlainNorm));
        blocks_[block].push_back(tk::relu);
      }
    }
  }

  /// [B, 512, 38, 38] and [B, 512, 19, 19].
  std::array<Tensor, 2> operator()(Tensor x) const {
    Tensor before_pool;
    for (size_t block = 0; block < blocks_.size(); ++block) {
      if (block > 0) x = max_pool2d(before_pool = x, {.ceil_mode = true});
      x = blocks_[block](x);
    }
    return {before_pool, max_pool2d(x, {.kernel = 3, .stride = 1, .padding = {1, 1}})};
  }

 private:
  std::array<tk::nn::Sequential, 5> blocks_;
};

struct Features {
  bool compat;
  Backbone backbone;
  Conv dilated;
  Conv mix;
  tk::nn::Dropout dropout;
  std::vector<std::array<Conv, 2>> extras;
  std::vector<common::SsdLevel> levels;

  explicit Features(const tk::Setup& setup)
      : compat(setup.options["compat"].as<bool>()),
        backbone(setup, compat),
        dilated(conv(Scope() / "b6_1", 512, 1024, {.kernel = 3, .dilation = 6}, compat)),
        mix(conv(Scope() / "b7_1", 1024, 1024, {}, compat)),
        dropout(Scope() / "b7_1", setup.options["dropout"].as<double>()),
        levels{{512, 3, common::halved(common::ssd_input_size(setup), 3)},
               {1024, 6, common::halved(common::ssd_input_size(setup), 4)}} {
    add_extra("b8", 256, 512, 2);   // [B, 512, 10, 10]
    add_extra("b9", 128, 256, 2);   // [B, 256, 5, 5]
    add_extra("b10", 128, 256, 1);  // [B, 256, 3, 3]
    add_extra("b11", 128, 256, 1);  // [B, 256, 1, 1]
  }

  /// The original pads before the 1x1 convolution, which without a bias is the same as after it.
  void add_extra(const std::string& name, int64_t hidden, int64_t out, int64_t stride) {
    const common::Shrink shrink(levels.back().size, stride);
    extras.push_back({conv(Scope() / (name + "_1"), levels.back().channels, hidden, {}, compat),
                      conv(Scope() / (name + "_2"), hidden, out, shrink.options, compat)});
    levels.push_back({out, 6, shrink.size});
  }

  std::vector<Tensor> operator()(const Tensor& image) const {
    const auto activate = [&](const Tensor& x) { return compat ? x : relu(x); };
    const auto [fine, coarse] = backbone(image);
    const Tensor wide = dropout(activate(dilated(coarse)));
    std::vector<Tensor> maps{fine, dropout(activate(mix(wide)))};  // [B, 1024, 19, 19]
    for (const auto& [squeeze, expand] : extras)
      maps.push_back(activate(expand(activate(squeeze(maps.back())))));
    return maps;
  }
};

using SsdVgg16 = common::Ssd<Features, common::DepthwiseHead>;

}  // namespace

TK_PLUGIN(tk::model<SsdVgg16>("ssd_vgg16"))
