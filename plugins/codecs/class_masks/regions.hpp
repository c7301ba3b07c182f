#pragma once

#include <vector>

#include "toolkit/sdk.hpp"

namespace class_masks {

/// Decodes classes that each have a sigmoid of their own, and so may overlap.
class Regions {
 public:
  explicit Regions(const tk::Setup& setup);

  /// From logits [N, classes, ...] to uint8 [N, 1, ...]: the class that is painted last.
  tk::Tensor top_ids(const tk::Tensor& logits) const;
  /// From logits [V, classes] to uint8 [layers, V], with that class first and all others below it.
  tk::Tensor layers(const tk::Tensor& logits) const;

 private:
  /// Each class's place in the order of painting, from 1, where it is found; elsewhere 0.
  tk::Tensor ranks_found(const tk::Tensor& logits) const;
  tk::Tensor ids_of(const tk::Tensor& ranks) const;

  double least_logit_ = 0;
  std::vector<float> ranks_;  ///< By class; 0 for one that is not to be reported.
  std::vector<uint8_t> ids_;  ///< By rank.
  /// For regions of labels: [layers, ids], the regions that cover what each id is written as.
  std::vector<uint8_t> covering_;
};

}  // namespace class_masks
