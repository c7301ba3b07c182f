// The innermost loops of the host's own kernels, compiled for each instruction set and chosen at
// run time. None starts a thread or allocates.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <span>

#include "host/kernels/arithmetic.hpp"

namespace toolkit::kernels {

/// A matrix whose rows start `pitch` floats apart.
template <class Float>
struct RowsOf {
  Float* data = nullptr;
  int64_t pitch = 0;

  Float* operator[](int64_t row) const { return data + row * pitch; }
  /// The part from there on. What is absent stays absent.
  RowsOf from(int64_t row, int64_t column = 0) const {
    return {data == nullptr ? nullptr : data + row * pitch + column, pitch};
  }
  RowsOf<const Float> read_only() const { return {data, pitch}; }
};
using Rows = RowsOf<float>;
using ConstRows = RowsOf<const float>;

/// Rows of bfloat16, or of the uint8 that Quantization describes.
struct CodedRows {
  uint8_t* data;
  int64_t pitch;  ///< In bytes.
  Arithmetic arithmetic;
  float scale, zero_point;
  const float* smoothing;  ///< May be null.
};

/// A clamp to [low, high]; with a positive slope and low = 0, a leaky ReLU; or SiLU. NaN stays NaN.
struct Activation {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  float slope = 0;
  bool silu = false;
  bool gelu = false;  ///< In the place of all the others. Only a Product knows of it.
  /// Applied to the result. The way back knows nothing of these two.
  float scale = 1;
  float shift = 0;

  bool operator==(const Activation&) const = default;
  bool changes_anything() const { return *this != Activation{}; }
};

/// What is done to a result on its way to memory: activation(result + bias + addend).
struct Finish {
  const float* bias = nullptr;
  ConstRows addend{};
  Activation activation{};

  Finish from(int64_t row, int64_t column) const {
    return {bias == nullptr ? nullptr : bias + column, addend.from(row, column), activation};
  }
};

/// What undoes the balancing of a row or a column of a Product's sides; see balance.inc.
struct Balance {
  float factor, offset;
};

/// Some steps of a Product's depth: from that column of its left side and that row of its right.
struct Stretch {
  int64_t left, right, steps;
};

/// out[rows, columns] = finish(left[rows, depth] x right[depth, columns]), for one panel's columns.
struct Product {
  ConstRows left;
  int64_t left_step = 1;  ///< Between the factors of one row; with a pitch of 1, a transposition.
  ConstRows right;        ///< Each row is read up to a whole number of vectors.
  Rows out;
  int64_t rows, depth, columns;
  bool accumulate = false;  ///< Whether `out` holds a part of the sum already.
  Finish finish{};
  std::array<std::span<const float>, 2> ahead{};  ///< Needed next, and fetched meanwhile.
  /// With `of_columns`, both sides have been balanced, and a quarter of the multiplications is
  /// saved.
  const Balance* of_rows = nullptr;
  ConstRows of_columns{};  ///< A row of factors and one of offsets.
  std::span<const Stretch> stretches{};
};

/// Winograd's F(4x4, 3x3) turns 6x6 pixels into 4x4, by 36 independent products.
inline constexpr int kTileIn = 6;
inline constexpr int kTileOut = 4;
inline constexpr int kPoints = kTileIn * kTileIn;

/// A square of pixels, of which those in [top, bottom) x [left, right) exist.
struct Tile {
  int64_t origin;  ///< The index of its first pixel, existing or not.
  int64_t width;   ///< Of the image.
  int top, bottom, left, right;
};

/// Batch normalisation of some pixels: activation((input - mean) * scale + bias + addend).
struct Normalization {
  ConstRows input;
  int64_t rows, channels;
  const float* mean;
  const float* scale;
  Finish finish;
};

/// The way back through a Normalization. Without `output` the activation is computed again.
struct NormalizationGradient {
  Normalization forward;
  ConstRows output;
  ConstRows gradient;
};

/// One tap of a depthwise convolution, for the places from `begin` to `end` of a line.
struct Tap {
  ConstRows input;  ///< From the place `begin`.
  float* weights;
  int64_t begin, end;
};

/// Neighbouring places of a depthwise convolution's output, or of that output's gradient.
struct TapLine {
  std::span<const Tap> taps;
  Rows out;
  int64_t places, channels;
  Finish finish{};
};

/// The sum of some rows of `cells`, each times its factor.
struct Blend {
  ConstRows cells;
  int64_t channels;
  std::span<const int64_t> rows;
  const float* factors;
};

/// Of each row of `values` times `scale`, which is positive; in place.
struct Softmax {
  Rows values;
  int64_t rows, columns;
  float scale;
  float* moments;  ///< Two for each row: its largest value, and that value's result.
};

/// Layer norm's weights.
struct RowNorm {
  int64_t channels;
  const float* weight;
  const float* bias;
  float epsilon;
};

struct RmsProp {
  float rate, alpha, complement, epsilon, weight_decay;  ///< The complement is 1 - alpha.
};

struct Simd {
  int64_t lanes;  ///< Floats in a vector.
  int64_t panel;  ///< The most columns of a Product.

  void (*multiply)(const Product& product);
  /// Sums over the product's stretches in the place of its depth.
  void (*multiply_stretches)(const Product& product);
  /// Each float's place in both sides holds two bfloat16, which are two steps of the depth. Null
  /// without AVX-512, and needs its BF16 too.
  void (*multiply_pairs)(const Product& product);
  /// `to` may be `from`.
  void (*balance_rows)(ConstRows from, Rows to, int64_t rows, int64_t depth, Balance* balances);
  /// In place, for a whole number of vectors of columns.
  void (*balance_columns)(Rows right, int64_t depth, int64_t columns, Rows balances);
  void (*copy)(ConstRows from, Rows to, int64_t rows, int64_t columns);
  /// to[column][row] = from[row][column]
  void (*transpose)(ConstRows from, Rows to, int64_t rows, int64_t columns);

  void (*encode)(ConstRows from, const CodedRows& to, int64_t rows, int64_t columns);
  /// Takes no notice of smoothing.
  void (*decode)(const CodedRows& from, Rows to, int64_t rows, int64_t columns);
  /// In bfloat16: of every 2 * `distance` rows, the first half is paired with the second. Zeros
  /// fill the last of them. `to` may be `from`.
  void (*pair_rows)(ConstRows from, Rows to, int64_t rows, int64_t columns, int64_t distance);
  /// Pairs each row's neighbouring columns, and an odd one with zero. `to` may not be `from`.
  void (*pair_columns)(ConstRows from, Rows to, int64_t rows, int64_t columns);
  void (*copy_coded)(const CodedRows& from, const CodedRows& to, int64_t rows, int64_t bytes);

  // Each has a row for every pixel, tap or point. Filters are a whole number of vectors long.
  void (*input_to_points)(ConstRows pixels, const Tile& tile, int64_t channels, Rows points);
  void (*gradient_to_points)(ConstRows pixels, const Tile& tile, int64_t channels, Rows points);
  void (*points_to_output)(ConstRows points, const Tile& tile, int64_t channels, Rows pixels,
                           const Finish& finish);
  void (*filter_to_points)(ConstRows taps, int64_t length, Rows points);
  void (*points_to_filter)(ConstRows points, int64_t length, Rows taps);

  /// Adds each channel's differences from `origin` to sums[0], and their squares to sums[1].
  void (*add_moments)(ConstRows input, int64_t rows, int64_t channels, const float* origin,
                      Rows sums);
  void (*normalize)(const Normalization& normalization, Rows output);
  /// With g the gradient before the activation, adds g to sums[0] and g * (input - mean) to
  /// sums[1], and writes g to `passed` if that is given.
  void (*add_gradient_moments)(const NormalizationGradient& back, Rows sums, Rows passed);
  /// to = g * scale + line[0] + line[1] * (input - mean)
  void (*normalize_back)(const NormalizationGradient& back, ConstRows line, Rows to);

  void (*depthwise)(const TapLine& line);
  /// Adds the line's part of the gradient to the taps' weights.
  void (*add_depthwise_gradient)(const TapLine& line);
  /// Takes no notice of the weights or the finish. A NaN wins, as it does in LibTorch. There is one
  /// for each Arithmetic, whose numbers fill the floats' places.
  std::array<void (*)(const TapLine& line), 3> max_pool;

  void (*blend)(const Blend& blend, float* out);
  /// Adds to the cells' gradients, and writes each factor's.
  void (*blend_back)(const Blend& blend, const float* gradient, Rows of_cells, float* of_factors);

  void (*layer_norm)(const RowNorm& norm, ConstRows input, Rows output, int64_t rows);
  /// A softmax but for its division, which the second does to any rows, by the moments.
  void (*exponentiate)(const Softmax& softmax);
  void (*divide_by_totals)(const Softmax& softmax);
  /// In bfloat16: of every two vectors' worth of columns, the first half is paired with the second.
  /// Zeros fill the last two.
  void (*exponentiate_to_pairs)(const Softmax& softmax);
  /// A whole softmax, from the moments. Turns its result's gradients into its input's.
  void (*softmax_back)(const Softmax& softmax, Rows gradients);
  void (*gelu)(const float* input, float* output, int64_t count);
  void (*gelu_back)(const float* input, const float* gradient, float* of_input, int64_t count);

  void (*rmsprop)(const RmsProp& rule, float* values, const float* gradients, float* squares,
                  int64_t count);
};

/// Null on a processor with vectors of fewer than eight floats, where LibTorch's kernels serve.
const Simd* best_simd();

inline const Simd& simd() { return *best_simd(); }

}  // namespace toolkit::kernels
