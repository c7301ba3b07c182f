// A convolution's input as a matrix: a row for each place, a column for each tap and channel.
#pragma once

#include <vector>

#include "host/kernels/grid.hpp"
#include "host/kernels/work.hpp"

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

/// Neighbouring places along the width of a stencil.
struct Line {
  int64_t sample;
  Triple first;
  int64_t count;

  Triple start(const Triple& stride, const Triple& offset) const {
    return {first[0] * stride[0] + offset[0], first[1] * stride[1] + offset[1],
            first[2] * stride[2] + offset[2]};
  }
};

/// From the place with this number, in the order of a grid's pixels, up to `end` at most.
Line line_at(const Triple& size, int64_t place, int64_t end);

/// Some of the matrix's columns.
class Patches {
 public:
  Patches(const Grid& input, const Stencil& stencil, Range columns);
  /// Pieces of `step` columns. A stencil without taps has one, of no columns.
  static std::vector<Patches> cut(const Grid& input, const Stencil& stencil, int64_t step);

  Range columns() const { return columns_; }
  /// Whether the input is the matrix already.
  bool lie_in_place() const;
  void gather(Range places, Rows to) const;

 private:
  /// Floats that are neighbours in one line of the input.
  struct Run {
    int64_t z, y;
    int64_t start, length;
  };

  void copy(const Run& run, const Line& line, Rows to) const;

  const Grid& input_;
  const Stencil& stencil_;
  Range columns_;
  std::vector<Run> runs_;
};

}  // namespace toolkit::kernels
