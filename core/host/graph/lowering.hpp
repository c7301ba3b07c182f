// Rewrites a recording for a device on which LibTorch's own operations do the work.
#pragma once

#include "host/graph/recording.hpp"

namespace toolkit {

/// Its constants are on `device`, and each batch norm is folded into the convolution before it.
///
/// Convolutions, linear layers and attention are in `precision`. Their results stay so through
/// activations, sums and changes of shape. All else, and the outputs, are in float32.
Recording lowered(Recording recording, at::Device device, at::ScalarType precision);

}  // namespace toolkit
