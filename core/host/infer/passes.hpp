#pragma once

#include <deque>
#include <functional>

#include "host/graph/predictor.hpp"
#include "host/network/network.hpp"

namespace toolkit {

/// The forward passes whose outputs are averaged: each model's, of each mirror image that
/// `eval.tta` asks for. The first is that of the first model on the batch as it is.
class ForwardPasses {
 public:
  using Forward = std::function<Record(const Record& batch)>;

  /// `forward`, if set, takes the place of the models.
  ForwardPasses(const std::deque<Predictor>& predictors, const Recipe& recipe, Forward forward);

  int64_t count() const { return std::ssize(predictors_) << mirror_axes_.size(); }
  /// The outputs of one pass, mirrored back.
  Record run(int64_t pass, const Record& batch) const;

 private:
  const std::deque<Predictor>& predictors_;
  Forward forward_;
  bool must_be_recorded_;
  std::vector<int64_t> mirror_axes_;
  std::vector<int64_t> mirror_order_;
};

/// Adds each field of `more` to that of `sum`. Throws unless both have dense fields alone.
void add_dense(Record& sum, const Record& more);

}  // namespace toolkit
