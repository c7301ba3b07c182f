// Tensors that hold their numbers in fewer bits than a float has.
#pragma once

#include <ATen/core/Tensor.h>

#include "host/kernels/simd/simd.hpp"
#include "host/kernels/work.hpp"

namespace toolkit::kernels {

/// How a number x becomes a uint8: round(x / smoothing / scale) + zero_point.
struct Quantization {
  float scale;
  int zero_point;
  /// A divisor for each channel, by which the weights are multiplied in return. May be undefined.
  at::Tensor smoothing{};

  bool operator==(const Quantization& other) const;
};

struct Encoding {
  Arithmetic arithmetic = Arithmetic::kFloat32;
  Quantization quantization{1, 0};  ///< Any other only with kInt8.

  bool operator==(const Encoding&) const = default;
  bool is_float() const { return arithmetic == Arithmetic::kFloat32; }
  bool is_smoothed() const { return quantization.smoothing.defined(); }
  at::ScalarType type() const;
};

/// A batch in some encoding, laid out as a Grid's.
struct Encoded {
  at::Tensor tensor;
  Encoding encoding{};

  /// `produce(pixels, to)` is called for pieces of `pixels`, and writes each as floats.
  void write(Range pixels, const std::function<void(Range, Rows)>& produce) const;
  /// Some pixels as floats, where they lie or else in `room`. Not for a smoothed encoding.
  ConstRows read(Range pixels, Buffer& room) const;
};

/// Between any two encodings, but not from a smoothed one.
void convert(const Encoded& from, const Encoded& to);

}  // namespace toolkit::kernels
