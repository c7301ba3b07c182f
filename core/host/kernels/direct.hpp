// Convolution as a matrix product, over inputs that are gathered a cacheful at a time.
#pragma once

#include <vector>

#include "host/kernels/filter.hpp"
#include "host/kernels/grid.hpp"

namespace toolkit::kernels {

/// For each place p in `size`, the output at p * output_stride + output_offset is a weighted sum of
/// the inputs at p * input_stride + tap. Inputs outside the grid are zero.
struct Stencil {
  Triple size;
  std::vector<Triple> taps;
  Triple input_stride{1, 1, 1};
  Triple output_stride{1, 1, 1};
  Triple output_offset{};
};

void direct_convolve(const Grid& input, const Stencil& stencil, const Filter& filter,
                     const Grid& output, const Finish& finish);

/// For a stencil that fills the whole output.
void direct_weight_gradient(const Grid& input, const Stencil& stencil, const Grid& gradient,
                            const Weights& result);

}  // namespace toolkit::kernels
