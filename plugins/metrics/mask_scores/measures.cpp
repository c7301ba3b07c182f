#include "measures.hpp"

#include <algorithm>
#include <cmath>

namespace measures {
namespace {

struct Confusion {
  double true_positive = 0;
  double false_positive = 0;
  double false_negative = 0;
  double true_negative = 0;
};

/// The enhanced alignment is the same for all the pixels of each of the four kinds.
double alignment(const Confusion& c) {
  const double pixels = c.true_positive + c.false_positive + c.false_negative + c.true_negative;
  const double predicted = (c.true_positive + c.false_positive) / pixels;
  const double actual = (c.true_positive + c.false_negative) / pixels;
  const auto enhanced = [&](double prediction, double truth) {
    if (actual == 0 || actual == 1) return prediction == truth ? 1.0 : 0.0;
    const double b = prediction - predicted;
    const double g = truth - actual;
    return std::pow(1 + 2 * b * g / (b * b + g * g + kEpsilon), 2) / 4;
  };
  return (c.true_positive * enhanced(1, 1) + c.false_positive * enhanced(1, 0) +
          c.false_negative * enhanced(0, 1) + c.true_negative * enhanced(0, 0)) /
         (pixels - 1 + kEpsilon);
}

/// Means and centred sums of the map (x) and the mask (y) over some pixels. Updated by Welford's
/// method, which keeps a constant's variance at exactly 0; the S-measure branches on that.
struct Moments {
  double count = 0;
  double x = 0;
  double y = 0;
  double xx = 0;
  double yy = 0;
  double xy = 0;

  void add(double value, double truth) {
    const double dx = value - x;
    const double dy = truth - y;
    ++count;
    x += dx / count;
    y += dy / count;
    xx += dx * (value - x);
    yy += dy * (truth - y);
    xy += dx * (truth - y);
  }
};

double object_similarity(const Moments& m) {
  const double deviation = m.count > 1 ? std::sqrt(m.xx / (m.count - 1)) : 0;
  return 2 * m.x / (m.x * m.x + 1 + deviation + kEpsilon);
}

double region_similarity(const Moments& m) {
  const double divisor = m.count - 1 + kEpsilon;
  const double agreement = 4 * m.x * m.y * m.xy / divisor;
  const double scale = (m.x * m.x + m.y * m.y) * (m.xx + m.yy) / divisor;
  if (agreement != 0) return agreement / (scale + kEpsilon);
  return scale == 0 ? 1 : 0;
}

/// How many columns and rows lie before the cut: the mask's centroid, counted from 1.
std::pair<int64_t, int64_t> centroid(const Comparison& pair) {
  int64_t columns = 0;
  int64_t rows = 0;
  for (int64_t i = 0; i < std::ssize(pair.truth); ++i) {
    columns += pair.truth[i] * (i % pair.width + 1);
    rows += pair.truth[i] * (i / pair.width + 1);
  }
  const auto rounded = [&](int64_t total) {
    return (2 * total + pair.foreground) / (2 * pair.foreground);
  };
  return {rounded(columns), rounded(rows)};
}

}  // namespace

Comparison::Comparison(std::span<const uint8_t> levels, std::span<const uint8_t> mask,
                       int64_t columns, bool stretch)
    : map(levels),
      truth(mask),
      width(columns),
      height(std::ssize(mask) / columns),
      foreground(std::ranges::count(mask, 1)) {
  if (const auto [least, most] = std::ranges::minmax(map); stretch && least < most) {
    low = least;
    high = most;
  }
  for (int level = 0; level < 256; ++level)
    values[level] = static_cast<double>(level - low) / (high - low);
}

Curves threshold_curves(const Comparison& pair) {
  std::array<std::array<double, 2>, 256> histogram{};
  for (size_t i = 0; i < pair.map.size(); ++i) ++histogram[pair.map[i]][pair.truth[i]];
  Curves curves{};
  for (size_t k = 0; k < kThresholds; ++k) {
    Confusion c;
    for (int level = 0; level < 256; ++level) {
      // In integers, so that a value equal to the threshold always passes it.
      const bool passes = (level - pair.low) * 255 >= static_cast<int>(k) * (pair.high - pair.low);
      (passes ? c.true_positive : c.false_negative) += histogram[level][1];
      (passes ? c.false_positive : c.true_negative) += histogram[level][0];
    }
    curves.alignment[k] = alignment(c);
    if (c.true_positive == 0) continue;
    const double wrong = c.false_positive + c.false_negative;
    curves.dice[k] = 2 * c.true_positive / (2 * c.true_positive + wrong);
    curves.iou[k] = c.true_positive / (c.true_positive + wrong);
    curves.sensitivity[k] = c.true_positive / (c.true_positive + c.false_negative);
    curves.specificity[k] = c.true_negative / std::max(c.true_negative + c.false_positive, 1.0);
  }
  return curves;
}

double mean_absolute_error(const Comparison& pair) {
  double total = 0;
  for (size_t i = 0; i < pair.map.size(); ++i) total += std::abs(pair.value(i) - pair.truth[i]);
  return total / static_cast<double>(pair.map.size());
}

double structure(const Comparison& pair) {
  const int64_t pixels = std::ssize(pair.map);
  if (pair.foreground == 0 || pair.foreground == pixels) return 1 - mean_absolute_error(pair);

  const auto [columns, rows] = centroid(pair);
  std::array<Moments, 2> objects;
  std::array<Moments, 4> quadrants;
  for (int64_t i = 0; i < pixels; ++i) {
    const uint8_t truth = pair.truth[i];
    objects[truth].add(truth == 1 ? pair.value(i) : 1 - pair.value(i), truth);
    quadrants[(i / pair.width < rows ? 0 : 2) + (i % pair.width < columns ? 0 : 1)].add(
        pair.value(i), truth);
  }
  double total = 0;
  for (const Moments& part : objects) total += part.count * object_similarity(part);
  for (const Moments& part : quadrants) total += part.count * region_similarity(part);
  return std::max(0.0, total / static_cast<double>(2 * pixels));
}

}  // namespace measures
