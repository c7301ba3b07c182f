// The layers that the SSD variants are built of.
#pragma once

#include "common/backbones/resnet.hpp"
#include "toolkit/sdk/geometry.hpp"

namespace common {

/// One feature map that boxes are predicted from.
struct SsdLevel {
  int64_t channels;
  int64_t anchors;  ///< In each cell.
  tk::Size size;
};

inline tk::Size ssd_input_size(const tk::Setup& setup) {
  return parse_size(setup.description["input_size"], "input_size");
}

inline tk::Size halved(tk::Size size, int times = 1) {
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

/// The original's units, which pad as MindSpore's "same" does.
inline UnitStyle ssd_style(const tk::nn::BatchNormOptions& norm, bool same_padding = true) {
  return {.weight_init = ssd_weight_init(),
          .norm = norm,
          .same_padding = same_padding,
          .downsample = "down_sample_layer"};
}

/// With the option `compat` the original's, and otherwise what ImageNet's weights were trained in.
inline UnitStyle backbone_style(const tk::Setup& setup, const tk::nn::BatchNormOptions& original) {
  const bool compat = setup.options["compat"].as<bool>();
  return ssd_style(compat ? original : kPlainNorm, compat);
}

/// The 3x3 convolution of an extra level, which halves a map or, at stride 1, trims its border.
struct Shrink {
  Shrink(tk::Size from, int64_t stride) {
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
  tk::Size size;
};

}  // namespace common
