#pragma once

#include "common/transformers/rfdetr_sizes.hpp"

namespace rfdetr {

/// A mask's logit is the product of a query with a pixel's features, plus an offset. The queries
/// given here are [..., C + 1], with that offset last.
class MaskHead {
 public:
  MaskHead(const tk::Scope& s, const common::RfdetrShape& shape);

  /// The map [B, H, W, C] enlarged for that image, and then after each block; channels stay last.
  /// Unless `all`, only the last.
  std::vector<tk::Tensor> features(const tk::Tensor& map, const tk::Tensor& image, bool all) const;

  /// For the enlarged map itself.
  tk::Tensor of_proposals(const tk::Tensor& states) const;
  /// For the features after a block. Upstream projects every pixel of those; projecting the few
  /// queries the other way gives the same products.
  tk::Tensor of_queries(const tk::Tensor& states) const;

 private:
  tk::Tensor embedded(const tk::Tensor& states) const;

  int64_t width_, stride_;
  std::vector<tk::nn::Sequential> blocks_;
  tk::Slot pixel_weight_, pixel_bias_;
  tk::nn::Sequential feed_forward_;
  tk::nn::Linear project_;
  tk::Slot bias_;
};

}  // namespace rfdetr
