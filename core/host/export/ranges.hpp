// The ranges of a pass's values, as far as a calibration tells them. It knows only layers' inputs,
// and ONNX Runtime runs a convolution in integers only if its result is quantised too.
#pragma once

#include <optional>
#include <vector>

#include "host/graph/recording.hpp"

namespace toolkit::onnx {

struct Range {
  float low = 0;
  float high = 0;
};
/// One for each value of a recording.
using Ranges = std::vector<std::optional<Range>>;

/// The range that holds both.
Range hull(const Range& a, const Range& b);

/// `measured`, and for each other value whose readers allow it, the range outside which clipping
/// changes next to nothing that was measured. Before a ReLU of 0 to 5, that is 0 to 5; before its
/// sum with something of 0 to 3, it is -3 to 5.
Ranges inferred_ranges(const Recording& recording, const Ranges& measured);

/// Whether the step only clips its input, as ReLU does.
bool only_clips(const Step& step);

}  // namespace toolkit::onnx
