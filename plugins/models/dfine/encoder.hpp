#pragma once

#include "common/transformers/dfine_sizes.hpp"
#include "common/transformers/layers.hpp"

namespace dfine {

inline constexpr int64_t kHeads = 8;

/// Attention within the coarsest map, and then all the maps are fused: down to the finest, and up.
class HybridEncoder {
 public:
  /// `channels` are those of the backbone's maps, the finest first.
  HybridEncoder(const tk::Scope& model, const tk::Shape& channels, const common::DfineShape& shape);

  /// Maps of the same sizes, with the decoder's width.
  std::vector<tk::Tensor> operator()(std::vector<tk::Tensor> maps) const;

 private:
  common::EncoderLayer attend_;
  std::vector<tk::nn::Layer> inputs_, laterals_, top_down_, shrinks_, bottom_up_, outputs_;
};

}  // namespace dfine
