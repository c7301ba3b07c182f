// What a Plan is made of.
#pragma once

#include <functional>

#include "host/graph/recording.hpp"

namespace toolkit {

/// A tensor for each of Recording::values.
using Values = std::vector<at::Tensor>;

/// A value that an action finds allocated, and writes into.
struct Allocation {
  int value;
  at::ScalarType type;
  bool channels_last;
};

struct Action {
  std::function<void(Values&)> run;
  std::vector<int> reads, writes;
  std::vector<Allocation> fills{};
  /// The values in whose memory those that it writes may lie.
  std::vector<int> bases{};
};

/// Has LibTorch do the step.
Action action_for(const Step& step);

torch::jit::Stack arguments_for(const Step& step, const Values& values);

}  // namespace toolkit
