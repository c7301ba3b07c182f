// What takes each channel alone: max pooling, and convolution with a group for each channel, whose
// weights have one input, and an output a channel.
#pragma once

#include <ATen/core/Tensor.h>

#include "host/kernels/filter.hpp"
#include "host/kernels/patches.hpp"

namespace toolkit::kernels {

void depthwise_convolve(const Grid& input, const Stencil& stencil, const Weights& weights,
                        const Grid& output, const Finish& finish);

/// For a stencil that fills the whole output.
void depthwise_weight_gradient(const Grid& input, const Stencil& stencil, const Grid& gradient,
                               const Weights& result);

void max_pool(const at::Tensor& input, const Stencil& stencil, const at::Tensor& output);

}  // namespace toolkit::kernels
