#include "antialias.hpp"

#include <cmath>
#include <numeric>

namespace {

constexpr int kPrecision = 22;
constexpr int32_t kHalf = 1 << (kPrecision - 1);

/// The fixed-point weights of one output pixel, for the inputs from `first` on.
struct Taps {
  int64_t first;
  std::vector<int32_t> weights;
};

std::vector<Taps> make_taps(int64_t from, int64_t to) {
  const double ratio = static_cast<double>(from) / static_cast<double>(to);
  const double support = std::max(ratio, 1.0);
  std::vector<Taps> all;
  for (int64_t i = 0; i < to; ++i) {
    const double center = (static_cast<double>(i) + 0.5) * ratio;
    const auto bound = [&](double place) {
      return std::clamp<int64_t>(std::llround(place), 0, from);
    };
    Taps& taps = all.emplace_back(Taps{bound(center - support), {}});
    std::vector<double> weights;
    for (int64_t j = taps.first; j < bound(center + support); ++j) {
      weights.push_back(
          std::max(0.0, 1 - std::abs(static_cast<double>(j) + 0.5 - center) / support));
    }
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (const double weight : weights) {
      taps.weights.push_back(static_cast<int32_t>(std::lround(weight / total * (1 << kPrecision))));
    }
  }
  return all;
}

uint8_t to_byte(int32_t sum) { return static_cast<uint8_t>(std::min(sum >> kPrecision, 255)); }

}  // namespace

tk::Tensor resize_antialiased(const tk::Tensor& pixels, tk::Size size) {
  const auto source = pixels.values<uint8_t>();
  const int64_t channels = pixels.size(0);
  const int64_t height = pixels.size(1);
  const int64_t width = pixels.size(2);

  // Rounded to 8 bits between the passes, as in Pillow.
  const std::vector<Taps> across = make_taps(width, size.width);
  std::vector<uint8_t> narrow;
  narrow.reserve(channels * height * size.width);
  for (int64_t row = 0; row < channels * height; ++row) {
    for (const Taps& taps : across) {
      narrow.push_back(to_byte(std::inner_product(taps.weights.begin(), taps.weights.end(),
                                                  &source[row * width + taps.first], kHalf)));
    }
  }

  const std::vector<Taps> down = make_taps(height, size.height);
  const auto result = tk::Tensor::create<uint8_t>({channels, size.height, size.width});
  auto out = result.begin();
  std::vector<int32_t> sums;
  for (int64_t channel = 0; channel < channels; ++channel) {
    for (const Taps& taps : down) {
      sums.assign(size.width, kHalf);
      const uint8_t* in = &narrow[(channel * height + taps.first) * size.width];
      for (const int32_t weight : taps.weights) {
        for (int32_t& sum : sums) sum += weight * *in++;
      }
      out = std::ranges::transform(sums, out, to_byte).out;
    }
  }
  return result.tensor();
}
