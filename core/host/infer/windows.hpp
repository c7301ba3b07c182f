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
  bool spreads() const { return spreads_; }

 private:
  /// Empty if training took whole samples, or if this one is just what the network takes.
  Sizes crop_for(const Sizes& sizes) const;
  int64_t multiple_of(size_t axis) const { return multiples_[axis % multiples_.size()]; }

  Sizes window_;
  Sizes crop_;
  Sizes input_size_;
  double overlap_;
  int64_t whole_limit_;
  bool spreads_;
  Sizes multiples_;
};

struct Sliding {
  Sizes window;
  double overlap = 0;
  /// Windows are evenly spaced, as nnU-Net's are. Otherwise only the last is moved, as MONAI's is.
  bool spreads = false;
  int64_t passes = 1;  ///< How often each window is forwarded in a row.
  /// The outputs for one pass over a window of the sample, without a batch dimension.
  std::function<Record(const Record& window, int64_t index, int64_t count)> forward;
  /// The dense prediction for the next slab of blended outputs. It may have no fields.
  std::function<Record(const Record& outputs)> decode;
  int64_t decoded_planes = 0;  ///< Of all those predictions; 0 if they are the sample's.
  /// Sums that are larger than this go to a scratch file.
  int64_t most_resident_bytes = int64_t{1} << 30;
};

/// The prediction for the whole sample, which is padded with zeros on both sides where it is
/// smaller than a window. Outputs are held for one window's depth along the first axis, no more.
/// The result is on the CPU.
Record slide_windows(const Record& sample, const Sliding& sliding);

}  // namespace toolkit
