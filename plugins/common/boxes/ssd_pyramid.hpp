// The feature pyramid of the FPN variants of SSD. Sizes in comments are for a 640x640 input.
#pragma once

#include <array>
#include <vector>

#include "common/boxes/ssd_layers.hpp"

namespace common {

/// Bilinear, from source = destination * in / out, with no shift by half a cell and the last cell
/// held beyond the edge. With one more cell on both grids, aligning their corners does just that.
inline tk::Tensor enlarge_unshifted(tk::Tensor x, int64_t height, int64_t width) {
  for (const int64_t axis : {2, 3})
    x = tk::cat({x, x.slice(axis, x.size(axis) - 1, x.size(axis))}, axis);
  return upsample_bilinear2d(x, {height + 1, width + 1}, true)
      .slice(2, 0, height)
      .slice(3, 0, width);
}

/// `Backbone` is made from a scope and the setup, and gives three maps of `kChannels`, at strides
/// 8, 16 and 32.
template <class Backbone>
class SsdPyramid {
 public:
  explicit SsdPyramid(const tk::Setup& setup)
      : backbone_(tk::Scope() / "feature_extractor", setup) {
    constexpr int64_t kWidth = 256;
    const tk::Scope s = tk::Scope() / "feature_extractor";
    const auto unit = [&](const tk::Scope& scope, int64_t stride) {
      return ssd_style(kPlainNorm)(scope / 0, scope / 1, kWidth, kWidth,
                                   {.kernel = 3, .stride = stride}, tk::relu6);
    };
    for (int64_t i = 0; i < 3; ++i) {
      laterals_.emplace_back(
          s / "fpn.lateral_convs_list" / i, Backbone::kChannels[i], kWidth,
          tk::nn::ConvOptions{
              .bias = true, .weight_init = ssd_weight_init(), .bias_init = tk::Init::constant(0)});
      smoothers_.push_back(unit(s / "fpn.fpn_convs_list" / i, 1));
    }
    for (int64_t i = 0; i < 2; ++i) reducers_.push_back(unit(s / "bottom_up.blocks" / i, 2));
    for (int halvings = 3; halvings <= 7; ++halvings)
      levels.push_back({kWidth, 6, halved(ssd_input_size(setup), halvings)});
  }

  std::vector<tk::Tensor> operator()(const tk::Tensor& image) const {
    const std::array<tk::Tensor, 3> stages = backbone_(image);
    std::vector<tk::Tensor> maps(stages.size());
    tk::Tensor above;
    for (size_t i = stages.size(); i-- > 0;) {
      const tk::Tensor x = laterals_[i](stages[i]);
      above = above ? x + enlarge_unshifted(above, x.size(2), x.size(3)) : x;
      maps[i] = smoothers_[i](above);  // [B, 256, 20, 20], then 40 and 80
    }
    for (const ConvNormAct& reduce : reducers_)
      maps.push_back(reduce(maps.back()));  // [B, 256, 10, 10], then 5
    return maps;
  }

  std::vector<SsdLevel> levels;

 private:
  Backbone backbone_;
  std::vector<tk::nn::Conv> laterals_;
  std::vector<ConvNormAct> smoothers_;
  std::vector<ConvNormAct> reducers_;
};

}  // namespace common
