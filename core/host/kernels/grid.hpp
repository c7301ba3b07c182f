#pragma once

#include <array>
#include <cstdint>

#include "host/kernels/simd/simd.hpp"

namespace toolkit::kernels {

/// Depth, height and width. An image has a depth of 1.
using Triple = std::array<int64_t, 3>;

/// A batch with its channels last: a row for each pixel, ordered by sample, depth, height, width.
struct Grid {
  Rows rows;
  int64_t batch;
  Triple size;
  int64_t channels;

  int64_t pixels() const { return batch * size[0] * size[1] * size[2]; }
  int64_t index(int64_t sample, const Triple& at) const {
    return ((sample * size[0] + at[0]) * size[1] + at[1]) * size[2] + at[2];
  }
};

}  // namespace toolkit::kernels
