// The weighted F-measure of Margolin, Zelnik-Manor and Tal (CVPR 2014).
#include <algorithm>
#include <cmath>
#include <vector>

#include "measures.hpp"

namespace measures {
namespace {

constexpr int64_t kNone = -1;
constexpr int64_t kRadius = 3;
constexpr double kSigma = 5;
/// A false positive this far from the object weighs 1.5.
constexpr double kHalfDistance = 5;

/// For each pixel, the row of the nearest foreground pixel in its column, the upper of two.
std::vector<int64_t> nearest_rows(const Comparison& pair) {
  std::vector<int64_t> rows(pair.truth.size(), kNone);
  const int64_t width = pair.width;
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    rows[i] = pair.truth[i] == 1 ? i / width : i >= width ? rows[i - width] : kNone;
  }
  for (int64_t i = std::ssize(rows) - width - 1; i >= 0; --i) {
    const int64_t below = rows[i + width];
    if (below != kNone && (rows[i] == kNone || std::abs(below - i / width) < i / width - rows[i]))
      rows[i] = below;
  }
  return rows;
}

/// For each pixel, the index of the nearest foreground pixel, the leftmost of several. Along each
/// row, the columns' distances are parabolas, whose lower envelope gives the exact answer.
std::vector<int64_t> nearest_foreground(const Comparison& pair) {
  const std::vector<int64_t> rows = nearest_rows(pair);
  std::vector<int64_t> nearest(rows.size());
  std::vector<std::pair<int64_t, double>>
      envelope;  // A column, and the x after which it is nearest.
  for (int64_t y = 0; y < pair.height; ++y) {
    const int64_t* row = &rows[y * pair.width];
    const auto cost = [&](int64_t x) {
      return static_cast<double>(x * x + (row[x] - y) * (row[x] - y));
    };
    envelope.clear();
    for (int64_t x = 0; x < pair.width; ++x) {
      if (row[x] == kNone) continue;
      double start = -HUGE_VAL;
      for (; !envelope.empty(); envelope.pop_back()) {
        const int64_t other = envelope.back().first;
        start = (cost(x) - cost(other)) / static_cast<double>(2 * (x - other));
        if (start > envelope.back().second) break;
      }
      envelope.emplace_back(x, start);
    }
    size_t at = 0;
    for (int64_t x = 0; x < pair.width; ++x) {
      while (at + 1 < envelope.size() && envelope[at + 1].second < static_cast<double>(x)) ++at;
      nearest[y * pair.width + x] = row[envelope[at].first] * pair.width + envelope[at].first;
    }
  }
  return nearest;
}

/// A 7x7 Gaussian of `values` at one pixel, with zeros beyond the edges.
double blurred(const Comparison& pair, const std::vector<double>& values, int64_t x, int64_t y) {
  static const auto taps = [] {
    std::array<double, 2 * kRadius + 1> weights{};
    double total = 0;
    for (int64_t d = -kRadius; d <= kRadius; ++d) {
      total += weights[d + kRadius] = std::exp(static_cast<double>(-d * d) / (2 * kSigma * kSigma));
    }
    for (double& weight : weights) weight /= total;
    return weights;
  }();
  double total = 0;
  for (int64_t v = std::max<int64_t>(y - kRadius, 0); v <= std::min(y + kRadius, pair.height - 1);
       ++v) {
    for (int64_t u = std::max<int64_t>(x - kRadius, 0); u <= std::min(x + kRadius, pair.width - 1);
         ++u) {
      total += taps[v - y + kRadius] * taps[u - x + kRadius] * values[v * pair.width + u];
    }
  }
  return total;
}

}  // namespace

double weighted_f(const Comparison& pair) {
  if (pair.foreground == 0) return 0;
  const std::vector<int64_t> nearest = nearest_foreground(pair);
  std::vector<double> misses(nearest.size());  // Each pixel carries its nearest foreground's error.
  std::ranges::transform(nearest, misses.begin(),
                         [&](int64_t pixel) { return 1 - pair.value(pixel); });

  double found = 0;
  double invented = 0;
  for (int64_t i = 0; i < std::ssize(nearest); ++i) {
    const int64_t x = i % pair.width;
    const int64_t y = i / pair.width;
    if (pair.truth[i] == 1) {
      found += 1 - (misses[i] > 0 ? std::min(misses[i], blurred(pair, misses, x, y)) : 0);
    } else if (pair.value(i) > 0) {
      const double distance = std::hypot(nearest[i] % pair.width - x, nearest[i] / pair.width - y);
      invented += pair.value(i) * (2 - std::exp2(-distance / kHalfDistance));
    }
  }
  const double recall = found / static_cast<double>(pair.foreground);
  const double precision = found / (found + invented + kEpsilon);
  return 2 * recall * precision / (recall + precision + kEpsilon);
}

}  // namespace measures
