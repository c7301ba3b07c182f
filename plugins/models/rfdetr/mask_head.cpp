#include "mask_head.hpp"

#include "projector.hpp"

namespace rfdetr {

using tk::Tensor;

MaskHead::MaskHead(const tk::Scope& s, const common::RfdetrShape& shape)
    : width_(shape.at("width")[0]),
      stride_(shape.at("mask_stride")[0]),
      pixel_weight_(s.declare("spatial_features_proj.weight", {width_, width_, 1, 1},
                              tk::nn::fan_in_uniform(width_))),
      pixel_bias_(s.declare("spatial_features_proj.bias", {width_}, tk::Init::constant(0))),
      feed_forward_{
          tk::nn::LayerNorm(s / "query_features_block.norm_in", width_),
          tk::nn::Linear(s / "query_features_block.layers.0", width_, shape.at("mask_hidden")[0]),
          tk::gelu,
          tk::nn::Linear(s / "query_features_block.layers.2", shape.at("mask_hidden")[0], width_)},
      // Masks start faint and empty, rather than as noise that must first be unlearnt.
      project_(s / "query_features_proj", width_, width_,
               {.weight_init = tk::Init::normal(1 / static_cast<double>(width_)),
                .bias_init = tk::Init::constant(0)}),
      bias_(s.declare("bias", {1}, tk::Init::constant(-3), TK_STATE_NO_DECAY)) {
  for (int64_t i = 0; i < shape.at("decoder_layers")[0]; ++i) {
    const tk::Scope block = s / "blocks" / i;
    blocks_.push_back(
        {on_channels_last(
             {block / "dwconv", width_, width_, {.kernel = 3, .groups = width_, .bias = true}}),
         tk::nn::LayerNorm(block / "norm", width_, 1e-6),
         tk::nn::Linear(block / "pwconv1", width_, width_), tk::gelu});
  }
}

std::vector<Tensor> MaskHead::features(const Tensor& map, const Tensor& image, bool all) const {
  const auto cells = [&](int64_t axis) { return std::max<int64_t>(image.size(axis) / stride_, 1); };
  Tensor x = upsample_bilinear2d(map.permute({0, 3, 1, 2}), {cells(2), cells(3)}, false)
                 .permute({0, 2, 3, 1});
  std::vector<Tensor> maps;
  for (const tk::nn::Sequential& block : blocks_) {
    if (all) maps.push_back(x);
    x = block(x) + x;
  }
  maps.push_back(x);
  return maps;
}

Tensor MaskHead::embedded(const Tensor& states) const {
  return project_(feed_forward_(states) + states);
}

Tensor MaskHead::of_proposals(const Tensor& states) const {
  return pad(embedded(states), {0, 1}) + pad(*bias_, {width_, 0});
}

Tensor MaskHead::of_queries(const Tensor& states) const {
  const Tensor weight = tk::cat(
      {(*pixel_weight_).reshape({width_, width_}).transpose(0, 1), (*pixel_bias_).unsqueeze(0)}, 0);
  return linear(embedded(states), weight, pad(*bias_, {width_, 0}));
}

}  // namespace rfdetr
