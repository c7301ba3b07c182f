#include "bilinear.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include <opencv2/imgproc.hpp>

#ifdef __x86_64__
#include <immintrin.h>

namespace {

constexpr int kLanes = 16;
/// Four neighbouring results take their pixels from a window of this many, by one shuffle.
constexpr int kWindow = 16;
constexpr int kMostShrink = 4;

/// The two pixels around a result's centre, and their weights in 2048ths, rounded as OpenCV does.
struct Tap {
  std::array<int, 2> pixels;
  std::array<int16_t, 2> weights;
};

/// Beyond the outermost centres, OpenCV gives the edge one weight across, but two downwards.
Tap tap_for(int index, int from, int to, bool across) {
  const double scale = 1 / (static_cast<double>(to) / from);
  auto place = static_cast<float>((index + 0.5) * scale - 0.5);
  if (across) place = std::clamp(place, 0.0F, static_cast<float>(from - 1));
  const int first = cvFloor(place);
  const float share = place - static_cast<float>(first);
  return {
      {std::clamp(first, 0, from - 1), std::min(first + 1, from - 1)},
      {cv::saturate_cast<int16_t>((1 - share) * 2048), cv::saturate_cast<int16_t>(share * 2048)}};
}

/// How to make 16 columns of the result, as two vectors of two windows each.
struct Columns {
  std::array<int, 4> windows;
  std::array<int16_t, size_t{2} * kLanes> picks;  ///< The high bit of the high byte makes it 0.
  std::array<int16_t, size_t{2} * kLanes> weights;
};

std::vector<Columns> plan_columns(int from, int to) {
  std::vector<Columns> plan((to + kLanes - 1) / kLanes);
  for (int x = 0; x < to; ++x) {
    const Tap tap = tap_for(x, from, to, /*across=*/true);
    Columns& columns = plan[x / kLanes];
    // Packing two vectors interleaves their halves.
    const int window = std::array{0, 2, 1, 3}[x % kLanes / 4];
    if (x % 4 == 0) columns.windows[window] = std::min(tap.pixels[0], from - kWindow);
    for (int i = 0; i < 2; ++i) {
      const int slot = 8 * window + 2 * (x % 4) + i;
      columns.picks[slot] =
          static_cast<int16_t>(INT16_MIN + tap.pixels[i] - columns.windows[window]);
      columns.weights[slot] = tap.weights[i];
    }
  }
  return plan;
}

[[gnu::target("avx2")]] __m256i load(const int16_t* values) {
  return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(values));
}

[[gnu::target("avx2")]] __m256i blend_half(const uint8_t* row, const Columns& columns,
                                           size_t half) {
  const __m256i windows =
      _mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(row + columns.windows[2 * half + 1]),
                          reinterpret_cast<const __m128i*>(row + columns.windows[2 * half]));
  const __m256i pixels = _mm256_shuffle_epi8(windows, load(&columns.picks[kLanes * half]));
  return _mm256_srai_epi32(_mm256_madd_epi16(pixels, load(&columns.weights[kLanes * half])), 4);
}

/// Gives 128ths of a grey level.
[[gnu::target("avx2")]] void blend_across(const uint8_t* row, const std::vector<Columns>& plan,
                                          int16_t* result) {
  for (const Columns& columns : plan) {
    _mm256_storeu_si256(
        reinterpret_cast<__m256i*>(result),
        _mm256_packs_epi32(blend_half(row, columns, 0), blend_half(row, columns, 1)));
    result += kLanes;
  }
}

[[gnu::target("avx2")]] void blend_down(const int16_t* upper, const int16_t* lower, const Tap& tap,
                                        uint8_t* result, int width) {
  const __m256i upper_weight = _mm256_set1_epi16(tap.weights[0]);
  const __m256i lower_weight = _mm256_set1_epi16(tap.weights[1]);
  for (int start = 0; start < width; start += kLanes) {
    const int x = std::min(start, width - kLanes);
    const __m256i quarters = _mm256_add_epi16(_mm256_mulhi_epi16(load(upper + x), upper_weight),
                                              _mm256_mulhi_epi16(load(lower + x), lower_weight));
    const __m256i levels = _mm256_srai_epi16(_mm256_add_epi16(quarters, _mm256_set1_epi16(2)), 2);
    _mm_storeu_si128(
        reinterpret_cast<__m128i*>(result + x),
        _mm_packus_epi16(_mm256_castsi256_si128(levels), _mm256_extracti128_si256(levels, 1)));
  }
}

bool suits_vectors(const cv::Mat& from, const cv::Mat& to) {
  return __builtin_cpu_supports("avx2") && from.type() == CV_8UC1 && from.rows > 0 &&
         from.cols >= kWindow && to.cols >= kLanes && from.cols / kMostShrink < to.cols;
}

void resize_by_vectors(const cv::Mat& from, cv::Mat& to) {
  const std::vector<Columns> plan = plan_columns(from.cols, to.cols);
  // The latest even and odd rows, blended across.
  std::vector rows(2, std::vector<int16_t>(plan.size() * kLanes));
  std::array held{-1, -1};
  for (int y = 0; y < to.rows; ++y) {
    const Tap tap = tap_for(y, from.rows, to.rows, /*across=*/false);
    for (const int row : tap.pixels) {
      if (std::exchange(held[row % 2], row) != row)
        blend_across(from.ptr(row), plan, rows[row % 2].data());
    }
    blend_down(rows[tap.pixels[0] % 2].data(), rows[tap.pixels[1] % 2].data(), tap, to.ptr(y),
               to.cols);
  }
}

}  // namespace
#endif

void resize_bilinear(const cv::Mat& from, cv::Mat& to) {
#ifdef __x86_64__
  if (suits_vectors(from, to)) {
    resize_by_vectors(from, to);
    return;
  }
#endif
  cv::resize(from, to, to.size(), 0, 0, cv::INTER_LINEAR);
}
