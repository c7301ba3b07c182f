#pragma once

#include <functional>
#include <vector>

#include "host/plugin/kinds.hpp"

namespace toolkit {

/// Micro-batches that make one batch, and what is to become of them.
struct BatchWork {
  std::vector<Record> inputs;  ///< On the model's device.
  std::vector<StepContext> step_contexts;
  /// The number to minimise. Called on the last partition alone.
  std::function<at::Tensor(int64_t micro_batch, const Record& outputs)> objective;
  /// May be empty.
  std::function<void()> before_last_backward;
};

/// A training pass of a model that this process holds whole.
Record forward_whole(const Model& model, const Record& inputs, StepContext step_context,
                     at::ScalarType precision, BatchStatistics& statistics);

/// The forward and backward passes of a model that this process holds whole. They add to the
/// gradients what a pipeline would, in the same order.
void train_whole(const Model& model, const BatchWork& work, at::ScalarType precision,
                 BatchStatistics& statistics);

}  // namespace toolkit
