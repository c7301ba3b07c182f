#pragma once

#include <vector>

#include "host/graph/recording.hpp"

namespace toolkit::onnx {

/// Makes each batch norm that alone reads a convolution part of that convolution's weights, alike
/// in all recordings of a pass. The convolution then gives the norm's value. Weights that meet
/// several norms would need a copy for each, which is made only if `may_copy`.
void fold_norms(std::vector<Recording>& recordings, bool may_copy);

}  // namespace toolkit::onnx
