#pragma once

#include <string>

#include "host/distributed/group.hpp"
#include "host/plugin/kinds.hpp"
#include "host/record/collate.hpp"
#include "host/report/meters.hpp"

namespace toolkit {

/// A loss's sums and counts over several batches.
class LossTotals {
 public:
  void add_counts(const Loss& loss, const Batch& batch, const StepContext& step_context);
  void add_sums(const Record& sums);
  /// `measures` are means over that many samples.
  void add_measures(const Record& measures, int64_t samples);

  /// The totals of all the group's ranks, which all call it.
  LossTotals over(const Group& group) const;

  int64_t samples() const { return samples_; }
  /// What a term's sum is divided by.
  double divisor(const std::string& term) const;
  /// "loss", then each term if there are several, then the measures.
  Terms terms() const;

 private:
  int64_t samples_ = 0;
  Terms counts_;
  Terms sums_;
  Terms measures_;  ///< Weighted by samples.
};

}  // namespace toolkit
