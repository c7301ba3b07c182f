// The pre-norm layer of vision transformers (Dosovitskiy et al., ICLR 2021), under the names of
// Hugging Face's files. Tokens are [B, N, C].
#pragma once

#include "toolkit/sdk.hpp"

namespace common {

struct VitLayerOptions {
  int64_t width;
  int64_t heads;
  int64_t hidden = 4 * width;  ///< Of the feed-forward part.
  const char* first_norm = "norm1";
  const char* second_norm = "norm2";
  double eps = 1e-6;
  /// The first value of DINOv2's learned factor for each channel of a branch; without one, none.
  std::optional<double> layer_scale{};
  double drop_path = 0;  ///< The chance that a sample skips a branch in training.
};

/// Its bias is exempt from weight decay.
class VitLinear {
 public:
  VitLinear(const tk::Scope& s, int64_t in, int64_t out)
      : weight_(s.declare("weight", {out, in}, tk::Init::truncated_normal(0.02))),
        bias_(s.declare("bias", {out}, tk::Init::constant(0), TK_STATE_NO_DECAY)) {}

  tk::Tensor operator()(const tk::Tensor& x) const { return linear(x, *weight_, *bias_); }

 private:
  tk::Slot weight_, bias_;
};

/// What becomes of a branch's output before it is added to its input.
class BranchEnd {
 public:
  BranchEnd(const tk::Scope& layer, const char* name, const VitLayerOptions& options)
      : layer_(layer), drop_path_(options.drop_path) {
    if (options.layer_scale) {
      scale_ = (layer / name)
                   .declare("lambda1", {options.width}, tk::Init::constant(*options.layer_scale),
                            TK_STATE_NO_DECAY);
    }
  }

  tk::Tensor operator()(tk::Tensor y) const {
    if (const tk::Tensor scale = *scale_) y = y * scale;
    if (drop_path_ == 0 || !layer_.training()) return y;
    const tk::Tensor ones = y.detach().slice(1, 0, 1).slice(2, 0, 1) * 0 + 1;  // [B, 1, 1]
    return y * tk::nn::Dropout(layer_, drop_path_)(ones);
  }

 private:
  tk::Scope layer_;
  double drop_path_;
  tk::Slot scale_;
};

class VitLayer {
 public:
  VitLayer(const tk::Scope& s, const VitLayerOptions& options)
      : heads_(options.heads),
        norm1_(s / options.first_norm, options.width, options.eps),
        query_(s / "attention" / "attention" / "query", options.width, options.width),
        key_(s / "attention" / "attention" / "key", options.width, options.width),
        value_(s / "attention" / "attention" / "value", options.width, options.width),
        output_(s / "attention" / "output" / "dense", options.width, options.width),
        end1_(s, "layer_scale1", options),
        norm2_(s / options.second_norm, options.width, options.eps),
        fc1_(s / "mlp" / "fc1", options.width, options.hidden),
        fc2_(s / "mlp" / "fc2", options.hidden, options.width),
        end2_(s, "layer_scale2", options) {
    if (heads_ < 1 || options.width % heads_ != 0)
      throw tk::BadInput(options.width, " channels cannot be shared among ", heads_, " heads");
  }

  /// Each `joined` entries of the batch in a row attend to one another, as the windows of an image
  /// do in a global layer.
  tk::Tensor operator()(const tk::Tensor& x, int64_t joined = 1) const {
    if (joined > 1) {
      const int64_t tokens = x.size(1);
      const int64_t width = x.size(2);
      return apply(x.reshape({-1, joined * tokens, width})).reshape({-1, tokens, width});
    }
    return apply(x);
  }

 private:
  tk::Tensor apply(const tk::Tensor& x) const {
    const tk::Tensor y = x + end1_(attend(norm1_(x)));
    return y + end2_(fc2_(gelu(fc1_(norm2_(y)))));
  }

  tk::Tensor attend(const tk::Tensor& x) const {
    const tk::Tensor queries = query_(x);
    const tk::Tensor keys = key_(x);
    return output_(tk::nn::attend_by_heads(queries, keys, value_(x), heads_));
  }

  int64_t heads_;
  tk::nn::LayerNorm norm1_;
  VitLinear query_, key_, value_, output_;
  BranchEnd end1_;
  tk::nn::LayerNorm norm2_;
  VitLinear fc1_, fc2_;
  BranchEnd end2_;
};

/// Lets the host resample pretrained weights to a grid of `cells`, a height and a width, and apply
/// optimizer.layer_decay. `trunk` is the full name of the scope that has "embeddings" and
/// "encoder".
inline void describe_vit(const tk::NodeWriter& description, const std::string& trunk,
                         int64_t layers, const tk::Shape& cells) {
  description["patch_grid"].set("kernel", trunk + ".embeddings.patch_embeddings.projection.weight");
  description["patch_grid"].set("table", trunk + ".embeddings.position_embeddings");
  description["patch_grid"].set("cells", cells);
  std::vector<std::string> order{trunk + ".embeddings"};
  for (int64_t i = 0; i < layers; ++i) order.push_back(tk::concat(trunk, ".encoder.layer.", i));
  description.set("layer_order", order);
}

}  // namespace common
