// Prediction by overlapping windows, blended with Gaussian weights.
#pragma once

#include <functional>
#include <vector>

#include "host/recipe/recipe.hpp"
#include "host/record/record.hpp"

namespace toolkit {

using Sizes = std::vector<int64_t>;

/// The recipe's rule for when to slide windows, and which.
class WindowPolicy {
 public:
  /// Throws for a window that the model, by its description, cannot take.
  WindowPolicy(const Recipe& recipe, const Json& description);

  /// The window for a sample; empty if it is to be predicted whole.
  Sizes window_for(const Record& sample) const;
  double overlap() const { return overlap_; }

 private:
  /// Empty if training took whole samples, or if this one is just what the network takes.
  Sizes crop_for(const Sizes& sizes) const;

  Sizes window_;
  Sizes crop_;
  Sizes input_size_;
  double overlap_;
  int64_t whole_limit_;
  int64_t multiple_;
};

/// Where windows start on one axis. The last is moved back to end with the axis.
Sizes window_starts(int64_t size, int64_t window, double overlap);

struct Sliding {
  Sizes window;
  double overlap = 0;
  /// The outputs for one window of the sample, without a batch dimension.
  std::function<Record(const Record& window, int64_t index, int64_t count)> forward;
  /// The dense prediction for a slab of blended outputs.
  std::function<Record(const Record& outputs)> decode;
};

/// The prediction for the whole sample, which is padded with zeros on both sides where it is
/// smaller than a window. Outputs are held for one window's depth along the first axis, no more.
/// The result is on the CPU.
Record slide_windows(const Record& sample, const Sliding& sliding);

}  // namespace toolkit
