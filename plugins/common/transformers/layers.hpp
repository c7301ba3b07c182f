// The layers that detection transformers share, under the names of Hugging Face's files.
#pragma once

#include <numbers>

#include "toolkit/sdk.hpp"

namespace common {

inline tk::nn::Linear xavier_linear(const tk::Scope& s, int64_t in, int64_t out) {
  return {s,
          in,
          out,
          {.weight_init = tk::nn::xavier_uniform(in, out), .bias_init = tk::Init::constant(0)}};
}

/// For a layer that is to change nothing at first.
inline tk::nn::LinearOptions zeros() {
  return {.weight_init = tk::Init::constant(0), .bias_init = tk::Init::constant(0)};
}

/// A class's score starts at 0.01.
inline tk::nn::Linear score_head(const tk::Scope& s, int64_t width, int64_t classes) {
  return {s, width, classes, {.bias_init = tk::Init::constant(std::log(0.01 / 0.99))}};
}

/// For the offsets of deformable attention: at first each head looks its own way, with a map's
/// points ever further out.
inline tk::nn::LinearOptions fanned_offsets(int64_t heads, const tk::Shape& points) {
  std::vector<double> offsets;
  for (int head = 0; head < heads; ++head) {
    const double angle = 2 * std::numbers::pi * head / static_cast<double>(heads);
    const double x = std::cos(angle);
    const double y = std::sin(angle);
    const double unit = std::max(std::abs(x), std::abs(y));
    for (const int64_t count : points) {
      for (int step = 1; step <= count; ++step)
        offsets.insert(offsets.end(), {step * x / unit, step * y / unit});
    }
  }
  return {.weight_init = tk::Init::constant(0), .bias_init = tk::Init::pattern(offsets)};
}

/// Linear layers from each width to the next, with ReLUs between them.
inline tk::nn::Sequential mlp(const tk::Scope& s, const tk::Shape& widths,
                              const tk::nn::LinearOptions& last = {}) {
  tk::nn::Sequential layers;
  for (int64_t i = 0; i + 1 < std::ssize(widths); ++i) {
    if (i > 0) layers.push_back(tk::relu);
    layers.push_back(tk::nn::Linear(s / "layers" / i, widths[i], widths[i + 1],
                                    i + 2 == std::ssize(widths) ? last : tk::nn::LinearOptions{}));
  }
  return layers;
}

/// [B, C, H, W] to [B, H * W, C].
inline tk::Tensor as_tokens(const tk::Tensor& map) { return map.flatten(2).transpose(1, 2); }

/// Rows [B, K] of x [B, S, C].
inline tk::Tensor rows_of(const tk::Tensor& x, const tk::Tensor& rows) {
  return x.gather(1, rows.unsqueeze(2).expand({-1, -1, x.size(2)}));
}

struct LayerShape {
  int64_t width;
  int64_t heads;
  int64_t hidden;  ///< Of the feed-forward part.
  double dropout = 0;
  tk::nn::Layer activation = tk::relu;
};

/// Attention, the sum with its input, and a norm.
class AttentionBlock {
 public:
  AttentionBlock(const tk::Scope& s, const std::string& name, const LayerShape& shape)
      : heads_(shape.heads),
        query_(xavier_linear(s / name / "q_proj", shape.width, shape.width)),
        key_(xavier_linear(s / name / "k_proj", shape.width, shape.width)),
        value_(xavier_linear(s / name / "v_proj", shape.width, shape.width)),
        output_(xavier_linear(s / name / "out_proj", shape.width, shape.width)),
        dropout_(s, shape.dropout),
        norm_(s / (name + "_layer_norm"), shape.width) {
    if (shape.width % heads_ != 0)
      throw tk::BadInput(shape.width, " channels cannot be shared among ", heads_, " heads");
  }

  /// Self-attention. Positions are added to queries and keys, never to values.
  tk::Tensor operator()(const tk::Tensor& x, const tk::Tensor& positions,
                        const tk::Tensor& mask = {}) const {
    const tk::Tensor placed = x + positions;
    return attend(x, query_(placed), placed, x, mask);
  }

  /// From `x`, which may be one for the whole batch, to `values`.
  tk::Tensor across(const tk::Tensor& x, const tk::Tensor& positions, const tk::Tensor& keys,
                    const tk::Tensor& values) const {
    return attend(x, query_(x + positions).expand({keys.size(0), -1, -1}), keys, values, {});
  }

 private:
  tk::Tensor attend(const tk::Tensor& x, const tk::Tensor& queries, const tk::Tensor& keys,
                    const tk::Tensor& values, const tk::Tensor& mask) const {
    const tk::Tensor mixed =
        tk::nn::attend_by_heads(queries, key_(keys), value_(values), heads_, mask);
    return norm_(dropout_(output_(mixed)) + x);
  }

  int64_t heads_;
  tk::nn::Linear query_, key_, value_, output_;
  tk::nn::Dropout dropout_;
  tk::nn::LayerNorm norm_;
};

/// Two linear layers, the sum with their input, and a norm.
inline tk::nn::Layer feed_forward_block(const tk::Scope& s, const LayerShape& shape) {
  const tk::nn::Sequential body{
      xavier_linear(s / "fc1", shape.width, shape.hidden), shape.activation,
      xavier_linear(s / "fc2", shape.hidden, shape.width), tk::nn::Dropout(s, shape.dropout)};
  const tk::nn::LayerNorm norm(s / "final_layer_norm", shape.width);
  return [=](const tk::Tensor& x) { return norm(body(x) + x); };
}

struct EncoderLayer {
  AttentionBlock attention;
  tk::nn::Layer feed_forward;

  EncoderLayer(const tk::Scope& s, const LayerShape& shape)
      : attention(s, "self_attn", shape), feed_forward(feed_forward_block(s, shape)) {}

  tk::Tensor operator()(const tk::Tensor& x, const tk::Tensor& positions) const {
    return feed_forward(attention(x, positions));
  }
};

/// Tells the host which rows of a head are whose: one for each class, and `besides` after them.
inline void describe_class_rows(const tk::Setup& setup, const char* tensor, int64_t besides) {
  const tk::NodeWriter rows = setup.describe["class_rows"];
  rows.set("tensor", tensor);
  rows.set("each", 1);
  rows.set("besides", besides);
  rows.set("besides_last", true);
}

}  // namespace common
