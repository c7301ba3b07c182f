// Which steps of a graph in half precision compute in float16.
#pragma once

#include "host/export/translation.hpp"

namespace toolkit::onnx {

/// Convolutions and linear layers do, and what merely passes on, gates or sums their results. All
/// else stays in float32, and so does whatever follows it up to the next layer: norms, softmax,
/// sigmoid, exponentials, sampling, and any arithmetic with anchors or other computed constants.
/// The earlier steps must have been converted.
bool computes_in_half(const Translation& translation, const Step& step);

}  // namespace toolkit::onnx
