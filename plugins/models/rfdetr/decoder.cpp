#include "decoder.hpp"

#include <numbers>

namespace rfdetr {
namespace {

using tk::Tensor;

/// For boxes [B, N, 4], [B, N, 2 * width]: sines and cosines in turn, of y, x, width and height.
Tensor box_code(const Tensor& boxes, int64_t width) {
  const int64_t count = width / 4;
  std::vector<float> frequencies;
  std::vector<float> phases;
  for (int64_t i = 0; i < count; ++i) {
    const double period = std::pow(10000, static_cast<double>(i) / static_cast<double>(count));
    frequencies.insert(frequencies.end(), 2, static_cast<float>(2 * std::numbers::pi / period));
    phases.insert(phases.end(), {0, std::numbers::pi_v<float> / 2});
  }
  const Tensor numbers = index_select(boxes, 2, Tensor::from<int64_t>({1, 0, 2, 3})).unsqueeze(3);
  return sin(numbers * Tensor::from(frequencies) + Tensor::from(phases)).flatten(2);
}

}  // namespace

Tensor stepped(const Tensor& boxes, const Tensor& steps) {
  const std::vector<Tensor> box = boxes.chunk(2, -1);
  const std::vector<Tensor> step = steps.to(TK_FLOAT32).chunk(2, -1);
  return tk::cat({step[0] * box[1] + box[0], exp(step[1]) * box[1]}, -1);
}

Decoder::Decoder(const tk::Scope& s, const common::RfdetrShape& shape)
    : width_(shape.at("width")[0]),
      heads_(shape.at("sampling_heads")[0]),
      points_(shape.at("points")[0]),
      place_(common::mlp(s / "ref_point_head", {2 * width_, width_, width_})),
      norm_(s / "norm", width_) {
  if (width_ % 4 != 0 || width_ % heads_ != 0)
    throw tk::BadInput("width must be a multiple of 4, and of the ", heads_, " sampling_heads");
  const int64_t hidden = shape.at("hidden")[0];
  for (int64_t i = 0; i < shape.at("decoder_layers")[0]; ++i) {
    const tk::Scope layer = s / "layers" / i;
    const tk::Scope across = layer / "cross_attn";
    layers_.push_back(
        {.among_queries = {layer / "self_attn", width_, shape.at("heads")[0]},
         .offsets = {across / "sampling_offsets", width_, 2 * heads_ * points_,
                     common::fanned_offsets(heads_, {points_})},
         .weights = {across / "attention_weights", width_, heads_ * points_, common::zeros()},
         .values = common::xavier_linear(across / "value_proj", width_, width_),
         .output = common::xavier_linear(across / "output_proj", width_, width_),
         .feed_forward = {common::xavier_linear(layer / "linear1", width_, hidden), tk::relu,
                          common::xavier_linear(layer / "linear2", hidden, width_)},
         .norm1 = {layer / "norm1", width_},
         .norm2 = {layer / "norm2", width_},
         .norm3 = {layer / "norm3", width_}});
  }
}

std::vector<Tensor> Decoder::operator()(Tensor x, const Tensor& boxes, const Tensor& map,
                                        int64_t groups, bool all) const {
  const int64_t count = boxes.size(1);
  const tk::Shape size{map.size(1), map.size(2)};
  const Tensor cells = map.flatten(1, 2);
  const Tensor places = place_(box_code(boxes, width_));

  // A box for each point, as x and y in turn: one short axis at the end would be slow to broadcast.
  std::vector<int64_t> axes(2 * heads_ * points_);
  for (int64_t i = 0; i < std::ssize(axes); ++i) axes[i] = i % 2;
  const std::vector<Tensor> box = boxes.chunk(2, 2);
  const Tensor centres = index_select(box[0], 2, Tensor::from(axes));
  const Tensor spreads = index_select(box[1] / (2 * points_), 2, Tensor::from(axes));

  const auto by_group = [&](const Tensor& y) { return y.reshape({-1, count / groups, width_}); };
  std::vector<Tensor> states;
  for (const Layer& layer : layers_) {
    const Tensor placed = by_group(x + places);
    x = layer.norm1(layer.among_queries(placed, placed, by_group(x)).reshape({-1, count, width_}) +
                    x);
    const Tensor asking = x + places;
    const Tensor seen = deformable_attention(
        layer.values(cells).reshape({-1, cells.size(1), heads_, width_ / heads_}),
        (layer.offsets(asking) * spreads + centres).reshape({-1, count, heads_, points_, 2}),
        layer.weights(asking).reshape({-1, count, heads_, points_}).softmax(3), size, {points_});
    x = layer.norm2(layer.output(seen) + x);
    x = layer.norm3(layer.feed_forward(x) + x);
    if (all || &layer == &layers_.back()) states.push_back(norm_(x));
  }
  return states;
}

}  // namespace rfdetr
