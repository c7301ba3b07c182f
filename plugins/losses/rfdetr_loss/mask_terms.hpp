#pragma once

#include "toolkit/sdk.hpp"
#include "toolkit/sdk/geometry.hpp"

namespace rfdetr_loss {

/// A query of one set, and the object that it is to find.
struct Match {
  int64_t image, query, object;
};

/// The cross-entropy and the Dice loss of the queries' masks, as costs and as terms.
class MaskTerms {
 public:
  MaskTerms(const tk::Record& outputs, const tk::Record& batch);

  /// [B, sets, objects, queries], for the most objects of any image; 0 where there is no outline.
  tk::Tensor costs() const;

  /// Adds those matches of that set, whose images are in order.
  void add(int64_t set, std::vector<Match> matches, bool around_boxes);
  /// Sets "mask" and "dice".
  void set_terms(tk::Record& sums) const;

 private:
  const tk::ObjectMask& truth(const Match& match) const {
    return truths_[match.image][match.object];
  }
  /// [matches, 1, h, w]
  tk::Tensor logits_of(int64_t set, const std::vector<Match>& matches) const;
  void add_where_uncertain(const tk::Tensor& logits, const std::vector<Match>& matches);
  void add_around_boxes(const tk::Tensor& logits, const std::vector<Match>& matches);

  std::vector<tk::Tensor> queries_;   ///< For each set, [B, N, C], or with an offset [B, N, C + 1].
  std::vector<tk::Tensor> features_;  ///< For each set, [B, C, h, w].
  std::vector<std::vector<tk::ObjectMask>> truths_;
  std::vector<tk::Size> frames_;  ///< That each image's truths are in.
  tk::Tensor entropy_, dice_;
};

}  // namespace rfdetr_loss
