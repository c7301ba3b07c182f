// Choosing the values that stand for black and white in a dataset of deep images.
#pragma once

#include <cmath>
#include <vector>

#include <ATen/core/Tensor.h>

namespace toolkit {

/// How far the values of a band reach, over any number of images.
struct ValueExtent {
  double least = HUGE_VAL;
  double most = -HUGE_VAL;
  /// The same for squares of 2x2 pixels, which a hot or a dead pixel does not fill.
  double low = HUGE_VAL;
  double high = -HUGE_VAL;

  /// `plane` is float [height, width], with NaN where it has no data.
  void add(const at::Tensor& plane);
  void add(const ValueExtent& other);
};

/// A low and a high value, once if it serves for all bands, and otherwise for each.
std::vector<double> choose_range(const std::vector<ValueExtent>& bands);

/// Whether such a range holds these bands, and leaves the widest enough of its levels.
bool range_suits(const std::vector<double>& range, const std::vector<ValueExtent>& bands);

}  // namespace toolkit
