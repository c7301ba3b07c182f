// The layers that the SSD variants are built of.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/images/geometry.hpp"
#include "toolkit/sdk.hpp"

namespace common {

/// One feature map that boxes are predicted from.
struct SsdLevel {
  int64_t channels;
  int64_t anchors;  ///< In each cell.
  Size size;
};

inline Size ssd_input_size(const tk::Setup& setup) {
  return parse_size(setup.description["input_size"], "input_size");
}

inline Size halved(Size size, int times = 1) {
  for (; times > 0; --times) size = {(size.height + 1) / 2, (size.width + 1) / 2};
  return size;
}

inline tk::Init ssd_weight_init() { return tk::Init::truncated_normal(0.02); }

// The original's three batch norms.
inline constexpr tk::nn::BatchNormOptions kPlainNorm{.count_batches = false};
inline constexpr tk::nn::BatchNormOptions kSlowNorm{
    .eps = 1e-3, .momentum = 0.03, .count_batches = false};
inline constexpr tk::nn::BatchNormOptions kSlowestNorm{
    .eps = 1e-3, .momentum = 0.003, .count_batches = false};

/// What weights depend on besides their shapes.
struct SsdStyle {
  tk::nn::BatchNormOptions norm;
  /// MindSpore's "same" padding: at stride 2, an even length gets a cell less before than after.
  bool same_padding = true;
};

/// With the option `compat` the original's, and otherwise what ImageNet's weights were trained in.
inline SsdStyle backbone_style(const tk::Setup& setup, const tk::nn::BatchNormOptions& original) {
  return setup.options["compat"].as<bool>() ? SsdStyle{original} : SsdStyle{kPlainNorm, false};
}

/// Over 3x3 cells at stride 2.
inline tk::Tensor ssd_max_pool(const tk::Tensor& x, bool same_padding) {
  if (!same_padding) return max_pool2d(x, {.kernel = 3, .stride = 2, .padding = {1, 1}});
  return max_pool2d(
      x, {.kernel = 3, .stride = 2, .padding = {x.size(2) % 2, x.size(3) % 2}, .ceil_mode = true});
}

struct UnitShape {
  int64_t in;
  int64_t out;
  int64_t kernel = 1;
  int64_t stride = 1;
  bool depthwise = false;
};

/// A convolution without bias, and its batch norm.
class SsdUnit {
 public:
  SsdUnit(const tk::Scope& conv, const tk::Scope& norm, const UnitShape& shape,
          const SsdStyle& style)
      : margin_(style.same_padding && shape.stride == 2 ? shape.kernel / 2 : 0),
        conv_(conv, shape.in, shape.out,
              {.kernel = shape.kernel,
               .stride = shape.stride,
               .padding = shape.kernel / 2 - margin_,
               .groups = shape.depthwise ? shape.in : 1,
               .weight_init = ssd_weight_init()}),
        norm_(norm, shape.out, style.norm) {}

  tk::Tensor operator()(const tk::Tensor& x) const {
    if (margin_ == 0) return norm_(conv_(x));
    const auto before = [&](int64_t axis) { return margin_ - 1 + x.size(axis) % 2; };
    return norm_(conv_(pad(x, {before(3), margin_, before(2), margin_})));
  }

 private:
  int64_t margin_;  ///< The padding that is not left to the convolution, since it may be uneven.
  tk::nn::Conv conv_;
  tk::nn::BatchNorm norm_;
};

/// The 3x3 convolution of an extra level, which halves a map or, at stride 1, trims its border.
struct Shrink {
  Shrink(Size from, int64_t stride) {
    // At stride 1 there is no padding, unless a small input has left too few cells for that.
    const auto padding = [&](int64_t cells) -> int64_t { return stride == 2 || cells < 3 ? 1 : 0; };
    const auto result = [&](int64_t cells) {
      return (cells + 2 * padding(cells) - 3) / stride + 1;
    };
    options = {.kernel = 3,
               .stride = stride,
               .padding = tk::nn::Sizes(padding(from.height), padding(from.width))};
    size = {result(from.height), result(from.width)};
  }

  tk::nn::ConvOptions options;
  Size size;
};

}  // namespace common
