#pragma once

#include <string>
#include <vector>

#include "host/infer/loss_totals.hpp"

namespace toolkit {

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
  StepContext step_context_;
  bool with_measures_ = false;
  std::vector<Part> parts_;
  LossTotals own_counts_;
  LossTotals all_counts_;
};

}  // namespace toolkit
