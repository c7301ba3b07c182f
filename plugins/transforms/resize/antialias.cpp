#include "antialias.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

#include "common/images/vectorized.hpp"

namespace {

constexpr int kPrecision = 22;
constexpr int32_t kHalf = 1 << (kPrecision - 1);
/// The pixels in a word, of which the first is its lowest byte.
constexpr int64_t kGroup = sizeof(uint32_t);
static_assert(std::endian::native == std::endian::little);

/// The fixed-point weights of each output pixel, for the inputs from its `first` on.
struct Taps {
  Taps(int64_t from, int64_t to) : first(to) {
    const double ratio = static_cast<double>(from) / static_cast<double>(to);
    const double support = std::max(ratio, 1.0);
    const auto bound = [&](double place) {
      return std::clamp<int64_t>(std::llround(place), 0, from);
    };
    std::vector<double> own;
    for (int64_t i = 0; i < to; ++i) {
      const double center = (static_cast<double>(i) + 0.5) * ratio;
      first[i] = bound(center - support);
      own.clear();
      for (int64_t j = first[i]; j < bound(center + support); ++j)
        own.push_back(std::max(0.0, 1 - std::abs(static_cast<double>(j) + 0.5 - center) / support));
      while (count < std::ssize(own)) count += kGroup;
      weights.resize(count * to);
      const double total = std::accumulate(own.begin(), own.end(), 0.0);
      for (int64_t k = 0; k < std::ssize(own); ++k)
        weights[k * to + i] = static_cast<int32_t>(std::lround(own[k] / total * (1 << kPrecision)));
    }
  }

  std::vector<int64_t> first;
  int64_t count = 0;             ///< Of the most inputs, in whole groups.
  std::vector<int32_t> weights;  ///< [count, outputs], with zeros after an output's last input.
};

/// `row` may be read for `taps.count` bytes past its end. `words` is scratch space.
TK_VECTORIZED void add_across(const uint8_t* row, const Taps& taps, uint32_t* __restrict words,
                              int32_t* __restrict sums) {
  const int64_t width = std::ssize(taps.first);
  const int64_t* const first = taps.first.data();
  for (int64_t tap = 0; tap < taps.count; tap += kGroup) {
    for (int64_t x = 0; x < width; ++x) std::memcpy(&words[x], row + tap + first[x], kGroup);
    const int32_t* const weights = &taps.weights[tap * width];
    for (int64_t x = 0; x < width; ++x) {
      for (int64_t k = 0; k < kGroup; ++k)
        sums[x] += static_cast<int32_t>(words[x] >> (8 * k) & 0xFF) * weights[k * width + x];
    }
  }
}

TK_VECTORIZED void add_row(const uint8_t* row, int32_t weight, std::span<int32_t> sums) {
  for (int32_t& sum : sums) sum += weight * *row++;
}

/// Also starts the sums anew.
TK_VECTORIZED void take_bytes(std::span<int32_t> sums, uint8_t* __restrict bytes) {
  for (int32_t& sum : sums)
    *bytes++ = static_cast<uint8_t>(std::min(std::exchange(sum, kHalf) >> kPrecision, 255));
}

}  // namespace

tk::Tensor resize_antialiased(const tk::Tensor& pixels, tk::Size size) {
  const auto source = pixels.values<uint8_t>();
  const int64_t channels = pixels.size(0);
  const int64_t height = pixels.size(1);
  const int64_t width = pixels.size(2);
  const auto result = tk::Tensor::create<uint8_t>({channels, size.height, size.width});
  const Taps across(width, size.width);
  const Taps down(height, size.height);

  std::vector<uint8_t> row(width + across.count);
  std::vector<uint32_t> words(size.width);
  std::vector<int32_t> sums(size.width, kHalf);
  // Rounded to 8 bits between the passes, as in Pillow.
  std::vector<uint8_t> narrow(height * size.width);
  for (int64_t channel = 0; channel < channels; ++channel) {
    for (int64_t y = 0; y < height; ++y) {
      std::copy_n(&source[(channel * height + y) * width], width, row.begin());
      add_across(row.data(), across, words.data(), sums.data());
      take_bytes(sums, &narrow[y * size.width]);
    }
    for (int64_t y = 0; y < size.height; ++y) {
      for (int64_t tap = 0; tap < down.count; ++tap) {
        if (const int32_t weight = down.weights[tap * size.height + y]; weight != 0)
          add_row(&narrow[(down.first[y] + tap) * size.width], weight, sums);
      }
      take_bytes(sums, &result[(channel * size.height + y) * size.width]);
    }
  }
  return result.tensor();
}
