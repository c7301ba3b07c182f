#include "host/data/pixel_range.hpp"

#include <algorithm>
#include <array>

namespace toolkit {
namespace {

/// The whites of floats, and of sensors of 8 to 16 bits.
constexpr std::array kCustomaryWhites{1.0, 255.0, 1023.0, 4095.0, 16383.0, 65535.0};
/// Files often mark missing data with these, without saying so.
constexpr std::array kCustomaryGaps{-9999.0, -32768.0};

struct ValueRange {
  double black;
  double white;

  double span() const { return white - black; }
};

double highest_of(const at::Tensor& values) {
  return values.nan_to_num(-HUGE_VAL, HUGE_VAL, -HUGE_VAL).max().item<double>();
}

/// The highest value that all of some 2x2 pixels reach.
double highest_square_of(at::Tensor plane) {
  for (const int64_t axis : {0, 1}) {
    if (plane.size(axis) > 1) plane = plane.slice(axis, 1).minimum(plane.slice(axis, 0, -1));
  }
  return highest_of(plane);
}

ValueRange range_of(const ValueExtent& values) {
  if (values.least > values.most) return {0, 1};
  // Temperatures, say, differ by little beside their distance from 0.
  constexpr double kFarFromZero = 0.8;
  const double spread = values.high - values.low;
  if (spread > 0 && values.low > kFarFromZero * values.high)
    return {values.low - spread / 4, values.high + spread / 4};

  ValueRange range{std::min(values.least, 0.0), values.most};
  const double base = std::min(values.low, 0.0);
  if (const double margin = (values.high - base) / 2; margin > 0) {
    range.black = std::max(range.black, base - margin);
    range.white = std::min(range.white, values.high + margin);
  }
  const auto* const customary = std::ranges::lower_bound(kCustomaryWhites, range.white);
  if (customary != kCustomaryWhites.end() && 2 * range.white > *customary) range.white = *customary;
  if (range.span() <= 0) range.white = range.black + 1;
  return range;
}

}  // namespace

void ValueExtent::add(const at::Tensor& plane) {
  at::Tensor values = plane;
  for (const double gap : kCustomaryGaps) values = values.masked_fill(values.eq(gap), NAN);
  const at::Tensor negated = values.neg();
  add({-highest_of(negated), highest_of(values), -highest_square_of(negated),
       highest_square_of(values)});
}

void ValueExtent::add(const ValueExtent& other) {
  least = std::min(least, other.least);
  most = std::max(most, other.most);
  low = std::min(low, other.low);
  high = std::max(high, other.high);
}

std::vector<double> choose_range(const std::vector<ValueExtent>& bands) {
  // One range keeps the ratios between bands, and so their colours. A band that would be nearly
  // flat in it is in other units.
  constexpr double kMostShrinking = 8;
  ValueExtent all;
  for (const ValueExtent& band : bands) all.add(band);
  const ValueRange shared = range_of(all);
  std::vector<double> ends;
  bool is_shared = true;
  for (const ValueExtent& band : bands) {
    const ValueRange own = range_of(band);
    const bool apart = band.least < band.most && kMostShrinking * own.span() < shared.span();
    ends.insert(ends.end(), {(apart ? own : shared).black, (apart ? own : shared).white});
    is_shared = is_shared && !apart;
  }
  if (is_shared) ends.resize(2);
  return ends;
}

bool range_suits(const std::vector<double>& range, const std::vector<ValueExtent>& bands) {
  constexpr double kMostClipped = 0.25;
  constexpr double kLeastUsed = 1.0 / 32;
  bool is_used = false;
  for (size_t i = 0; i < bands.size(); ++i) {
    const ValueRange given{range[2 * i % range.size()], range[2 * i % range.size() + 1]};
    const double excess = std::max(given.black - bands[i].low, bands[i].high - given.white);
    if (excess > kMostClipped * given.span()) return false;
    is_used = is_used || range_of(bands[i]).span() >= kLeastUsed * given.span();
  }
  return is_used;
}

}  // namespace toolkit
