// What takes each channel alone: max pooling, and convolution with a group for each channel, whose
// weights have one input, and an output a channel.
#pragma once

#include "host/kernels/encoding.hpp"
#include "host/kernels/filter.hpp"
#include "host/kernels/patches.hpp"

namespace toolkit::kernels {

void depthwise_convolve(const Grid& input, const Stencil& stencil, const Weights& weights,
                        const Grid& output, const Finish& finish);

/// For a stencil that fills the whole output.
void depthwise_weight_gradient(const Grid& input, const Stencil& stencil, const Grid& gradient,
                               const Weights& result);

/// The input has the output's encoding. Unless that is float32, the output has no gaps, and the
/// channels are a multiple of 4.
void max_pool(const at::Tensor& input, const Stencil& stencil, const Encoded& output);

}  // namespace toolkit::kernels
