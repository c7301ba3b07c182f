#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "host/kernels/simd/simd.hpp"
#include "host/kernels/work.hpp"

namespace toolkit::kernels {

/// A convolution's weights where they lie: data[tap + input * input_step + output * output_step].
/// One of the two steps is 1.
struct Weights {
  float* data;
  std::vector<int64_t> taps;
  int64_t inputs, input_step;
  int64_t outputs, output_step;
  const float* scale = nullptr;  ///< If given, a factor for each output.

  int64_t depth() const { return std::ssize(taps) * inputs; }
};

/// The columns that one Product computes.
struct Panel {
  int64_t first, columns;
  int64_t pitch;  ///< The columns, rounded up to whole vectors.
};

inline int64_t panel_count(int64_t columns) { return divide_up(columns, simd().panel); }

inline Panel panel_of(int64_t columns, int64_t index) {
  const int64_t first = index * simd().panel;
  const int64_t width = std::min(simd().panel, columns - first);
  return {first, width, round_up(width, simd().lanes)};
}

/// A Product's depth and its function, for floats or for pairs of bfloat16.
inline int64_t steps_of(int64_t depth, bool paired) { return paired ? divide_up(depth, 2) : depth; }
inline auto multiplier(bool paired) { return paired ? simd().multiply_pairs : simd().multiply; }

/// Writes some of a panel's rows, of which there is one for each tap and input.
void pack(const Weights& weights, const Panel& panel, Range rows, float* to);
/// The way back.
void unpack(const float* from, const Panel& panel, Range rows, const Weights& weights);

/// Weights as the right side of a Product, cut into panels that each lie in one piece.
class Filter {
 public:
  Filter() = default;
  /// Uninitialised.
  Filter(int64_t depth, int64_t outputs);
  explicit Filter(const Weights& weights);

  Rows rows(const Panel& panel) const { return {data_.data() + panel.first * depth_, panel.pitch}; }
  /// Up to `length` floats from `start`, which is in this filter or at its end.
  std::span<const float> stretch(const float* start, int64_t length) const {
    return {start, static_cast<size_t>(std::min(length, data_.data() + size_ - start))};
  }

  /// Turns each piece of the rows into pairs of bfloat16, which begin where it did.
  void pair(const std::vector<Range>& pieces);
  /// Balances each piece of the rows, if that pays. Each is then the right side of one Product,
  /// whose left side must be balanced too.
  void balance(const std::vector<Range>& pieces);
  bool is_balanced() const { return balances_.data() != nullptr; }
  /// Absent if it is not balanced.
  Rows balances(const Panel& panel, int64_t piece) const {
    const int64_t pitch = round_up(outputs_, simd().lanes);
    return Rows{balances_.data(), pitch}.from(2 * piece, panel.first);
  }

 private:
  int64_t outputs_ = 0;
  int64_t depth_ = 0;
  int64_t size_ = 0;
  Buffer data_;
  Buffer balances_;
};

}  // namespace toolkit::kernels
