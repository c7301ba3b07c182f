// The layers of transformers. Tokens are [B, N, C].
#pragma once

#include "toolkit/sdk/nn.hpp"

namespace tk::nn {

/// Over the last dimension. Its scale and shift are exempt from weight decay.
class LayerNorm {
 public:
  LayerNorm(const Scope& scope, int64_t channels, double eps = 1e-5)
      : shape_{channels},
        eps_(eps),
        weight_(scope.declare("weight", shape_, Init::constant(1), TK_STATE_NO_DECAY)),
        bias_(scope.declare("bias", shape_, Init::constant(0), TK_STATE_NO_DECAY)) {}

  Tensor operator()(const Tensor& x) const {
    return detail::call<"aten::layer_norm">(x, shape_, *weight_, *bias_, eps_);
  }

 private:
  Shape shape_;
  double eps_;
  Slot weight_;
  Slot bias_;
};

/// A table of `count` vectors.
class Embedding {
 public:
  Embedding(const Scope& scope, int64_t count, int64_t channels, const Init& init = Init::normal(1))
      : weight_(scope.declare("weight", {count, channels}, init)) {}

  /// The row `padding`, if there is one, gets no gradient.
  Tensor operator()(const Tensor& indices, int64_t padding = -1) const {
    return detail::call<"aten::embedding">(weight(), indices, padding);
  }
  Tensor weight() const { return *weight_; }

 private:
  Slot weight_;
};

/// Attention between projected tokens, whose channels are shared among the heads.
inline Tensor attend_by_heads(const Tensor& query, const Tensor& key, const Tensor& value,
                              int64_t heads, const Tensor& mask = {}) {
  const auto split = [heads](const Tensor& x) {  // To [B, heads, N, C / heads].
    return x.reshape({x.size(0), -1, heads, x.size(2) / heads}).transpose(1, 2);
  };
  const Tensor mixed = scaled_dot_product_attention(split(query), split(key), split(value), mask);
  return mixed.transpose(1, 2).flatten(2);
}

/// torch.nn.MultiheadAttention with batch_first, and without dropout.
class MultiheadAttention {
 public:
  MultiheadAttention(const Scope& scope, int64_t channels, int64_t heads)
      : heads_(heads),
        weight_(scope.declare("in_proj_weight", {3 * channels, channels},
                              xavier_uniform(channels, 3 * channels))),
        bias_(scope.declare("in_proj_bias", {3 * channels}, Init::constant(0))),
        output_(scope / "out_proj", channels, channels, {.bias_init = Init::constant(0)}) {
    if (heads < 1 || channels % heads != 0)
      throw BadInput(channels, " channels cannot be shared among ", heads, " heads");
  }

  /// Self-attention.
  Tensor operator()(const Tensor& x) const {
    return attend(linear(x, *weight_, *bias_).chunk(3, -1), {});
  }

  /// `mask` is as for scaled_dot_product_attention, over [B, heads, N, M].
  Tensor operator()(const Tensor& query, const Tensor& key, const Tensor& value,
                    const Tensor& mask = {}) const {
    const std::vector<Tensor> w = (*weight_).chunk(3, 0);
    const std::vector<Tensor> b = (*bias_).chunk(3, 0);
    return attend({linear(query, w[0], b[0]), linear(key, w[1], b[1]), linear(value, w[2], b[2])},
                  mask);
  }

 private:
  Tensor attend(const std::vector<Tensor>& qkv, const Tensor& mask) const {
    return output_(attend_by_heads(qkv[0], qkv[1], qkv[2], heads_, mask));
  }

  int64_t heads_;
  Slot weight_;
  Slot bias_;
  Linear output_;
};

}  // namespace tk::nn
