#pragma once

#include <string>
#include <vector>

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

/// The loss of one update of the weights: over all micro-batches and replicas, as if they were one
/// batch. Nothing is read from the device before `reduce`.
class Objective {
 public:
  /// For a partition that does not reach the loss.
  Objective() = default;
  /// `batches` are on the CPU. All the replicas call it.
  Objective(const Loss& loss, const std::vector<Batch>& batches, const StepContext& step_context,
            const Group& replicas, bool with_measures);

  /// The share of batch `index`, whose fields on the device are `batch`.
  at::Tensor share_of(size_t index, const Record& outputs, const Record& batch);

  /// All the ranks call it.
  LossTotals reduce(const Group& all) const;
  /// Names step, term and samples if a term of this rank's is not finite; otherwise "".
  std::string fault() const;

 private:
  struct Part {
    Strings names;
    Record sums{};
    Record measures{};
  };

  const Loss* loss_ = nullptr;
  StepContext moment_;
  bool with_measures_ = false;
  std::vector<Part> parts_;
  LossTotals own_counts_;
  LossTotals all_counts_;
};

}  // namespace toolkit
