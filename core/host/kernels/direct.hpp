// Convolution as a matrix product, over inputs that are gathered a cacheful at a time.
#pragma once

#include "host/kernels/filter.hpp"
#include "host/kernels/patches.hpp"

namespace toolkit::kernels {

/// The weights packed for many calls.
Filter kept_filter(const Weights& weights);

/// `kept` is that, if they are kept from call to call; they then are not `paired` (see Geometry).
void direct_convolve(const Grid& input, const Stencil& stencil, const Weights& weights,
                     const Filter* kept, const Grid& output, const Finish& finish, bool paired);

/// For a stencil that fills the whole output. The result is [outputs][taps][inputs], without gaps.
void direct_weight_gradient(const Grid& input, const Stencil& stencil, const Grid& gradient,
                            float* result, bool paired);

}  // namespace toolkit::kernels
