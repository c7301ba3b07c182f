// The measures by which PraNet's paper scores one map against one mask.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace measures {

constexpr double kEpsilon = 0x1p-52;
constexpr size_t kThresholds = 256;

/// An 8-bit map and a mask of 0 and 1, both row-major.
struct Comparison {
  /// With `stretch`, the map's values are spread over [0, 1], unless they are all the same.
  Comparison(std::span<const uint8_t> levels, std::span<const uint8_t> mask, int64_t columns,
             bool stretch);

  double value(size_t pixel) const { return values[map[pixel]]; }

  std::span<const uint8_t> map;
  std::span<const uint8_t> truth;
  int64_t width;
  int64_t height;
  int64_t foreground;
  int low = 0;
  int high = 255;
  std::array<double, 256> values{};  ///< What each level stands for.
};

/// Each at the thresholds k / 255.
struct Curves {
  using Curve = std::array<double, kThresholds>;
  Curve dice;
  Curve iou;
  Curve sensitivity;
  Curve specificity;
  Curve alignment;  ///< The E-measure.
};

Curves threshold_curves(const Comparison& pair);
double mean_absolute_error(const Comparison& pair);
/// The S-measure.
double structure(const Comparison& pair);
/// 0 for an empty mask.
double weighted_f(const Comparison& pair);

}  // namespace measures
