// How a model's stages are cut into segments, and the order in which micro-batches go through them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace toolkit {

/// The lengths of `blocks` runs of `costs`, none empty, whose largest sum is the least possible.
/// Among those it takes the most even.
std::vector<int64_t> balance(std::span<const double> costs, int64_t blocks);

enum class PipelineOrder : uint8_t {
  kFillDrain,              ///< All forward passes, and then the backward passes from last to first.
  kOneForwardOneBackward,  ///< A backward pass as early as the partitions after this one allow.
};

struct Pass {
  bool forward;
  int64_t micro_batch;
  bool operator==(const Pass&) const = default;
};

/// What a partition does in a step, given how many come `after` it.
std::vector<Pass> passes_of(PipelineOrder order, int64_t micro_batches, int64_t after);

}  // namespace toolkit
