// Convolution as matrix products that read the input where it lies, a line of places at a time.
// With few output channels, gathering the input would take longer than multiplying it.
#pragma once

#include "host/kernels/filter.hpp"
#include "host/kernels/patches.hpp"

namespace toolkit::kernels {

bool suits_implicit_convolution(const Stencil& stencil, const Weights& weights);

/// `filter` is not balanced.
void implicit_convolve(const Grid& input, const Stencil& stencil, const Filter& filter,
                       const Grid& output, const Finish& finish);

}  // namespace toolkit::kernels
