#pragma once

#include "common/transformers/layers.hpp"
#include "common/transformers/rfdetr_sizes.hpp"

namespace rfdetr {

/// Boxes [..., 4] after `steps`, which move a centre by so many sizes and a size by that logarithm.
tk::Tensor stepped(const tk::Tensor& boxes, const tk::Tensor& steps);

/// The decoder, whose boxes stay as they are through all layers.
class Decoder {
 public:
  Decoder(const tk::Scope& s, const common::RfdetrShape& shape);

  /// For queries [B, N, C] in `groups` that do not see each other, their boxes [B, N, 4] and a map
  /// [B, H, W, C]: the queries after each layer, or unless `all` after the last.
  std::vector<tk::Tensor> operator()(tk::Tensor x, const tk::Tensor& boxes, const tk::Tensor& map,
                                     int64_t groups, bool all) const;

 private:
  struct Layer {
    tk::nn::MultiheadAttention among_queries;
    tk::nn::Linear offsets, weights, values, output;
    tk::nn::Sequential feed_forward;
    tk::nn::LayerNorm norm1, norm2, norm3;
  };

  int64_t width_, heads_, points_;
  tk::nn::Sequential place_;
  std::vector<Layer> layers_;
  tk::nn::LayerNorm norm_;
};

}  // namespace rfdetr
