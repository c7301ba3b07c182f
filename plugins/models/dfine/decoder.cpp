#include "decoder.hpp"

#include <numeric>

namespace dfine {
namespace {

using tk::Scope;
using tk::Tensor;

constexpr int64_t kBins = 33;
/// How many of an edge's likeliest bins tell the box's quality.
constexpr int64_t kTellingBins = 4;

int64_t total_of(const tk::Shape& points) { return std::reduce(points.begin(), points.end()); }

tk::Init point_scales(const tk::Shape& points) {
  std::vector<double> scales;
  for (const int64_t count : points)
    scales.insert(scales.end(), count, 1 / static_cast<double>(count));
  return tk::Init::pattern(scales);
}

Tensor logit_of(const Tensor& x) { return log(clamp(x, 1e-5, 1) / clamp(1 - x, 1e-5, 1)); }

/// `shifts` [B, N, 4] move the left, top, right and bottom edges.
Tensor moved(const Tensor& boxes, const Tensor& shifts) {
  const std::vector<Tensor> box = boxes.chunk(2, 2);
  const std::vector<Tensor> shift = shifts.chunk(2, 2);
  return tk::cat({box[0] + (shift[1] - shift[0]) * box[1] / 2, (shift[0] + shift[1] + 1) * box[1]},
                 2);
}

/// From chances [B, N, 4, bins], how sharp each edge's distribution is.
Tensor sharpness(const Tensor& chances) {
  const Tensor likeliest = chances.topk(kTellingBins, 3)[0];
  return tk::cat({likeliest, likeliest.mean({3}).unsqueeze(3)}, 3).flatten(2);
}

}  // namespace

DeformableAttention::DeformableAttention(const Scope& s, int64_t width, const tk::Shape& points)
    : points_(points),
      offsets_(s / "sampling_offsets", width, 2 * kHeads * total_of(points),
               common::fanned_offsets(kHeads, points)),
      weights_(s / "attention_weights", width, kHeads * total_of(points), common::zeros()),
      point_scales_(s.declare("num_points_scale", {total_of(points)}, point_scales(points),
                              TK_STATE_BUFFER)) {}

Tensor DeformableAttention::operator()(const Tensor& x, const Tensor& boxes,
                                       const Memory& memory) const {
  const int64_t batch = x.size(0);
  const int64_t count = x.size(1);
  // A box for each point, as x and y in turn: one short axis at the end would be slow to broadcast.
  const Tensor by_point = Tensor::create<float>({total_of(points_), 2}).tensor() + 1;
  const std::vector<Tensor> box = boxes.reshape({batch, count, 1, 1, 4}).chunk(2, 4);
  const Tensor centres = (box[0] * by_point).flatten(3);  // [B, N, 1, P * 2]
  const Tensor spreads = (box[1] * ((*point_scales_).unsqueeze(1) / 2)).flatten(3);
  const Tensor locations = offsets_(x).reshape({batch, count, kHeads, -1}) * spreads + centres;
  return deformable_attention(memory.cells.reshape({batch, memory.cells.size(1), kHeads, -1}),
                              locations.reshape({batch, count, kHeads, -1, 2}),
                              weights_(x).reshape({batch, count, kHeads, -1}).softmax(3),
                              memory.sizes, points_);
}

Decoder::Decoder(const Scope& s, const common::DfineShape& shape, int64_t classes, double curvature)
    : reach_(s.declare("up", {1}, tk::Init::constant(0.5), TK_STATE_BUFFER)),
      curvature_(s.declare("reg_scale", {1}, tk::Init::constant(curvature), TK_STATE_BUFFER)) {
  const int64_t width = shape.at("decoder_width")[0];
  const common::LayerShape sizes{width, kHeads, shape.at("decoder_hidden")[0]};
  for (int64_t i = 0; i < shape.at("decoder_layers")[0]; ++i) {
    const Scope layer = s / "layers" / i;
    layers_.push_back({.among_queries = {layer, "self_attn", sizes},
                       .to_image = {layer / "encoder_attn", width, shape.at("points")},
                       .gate = {layer / "gateway.gate", 2 * width, 2 * width, common::zeros()},
                       .gate_norm = {layer / "gateway.norm", width},
                       .feed_forward = common::feed_forward_block(layer, sizes),
                       .classify = common::score_head(s / "class_embed" / i, width, classes),
                       .correct_bins = common::mlp(
                           s / "bbox_embed" / i, {width, width, width, 4 * kBins}, common::zeros()),
                       .quality = common::mlp(s / "lqe_layers" / i / "reg_conf",
                                              {4 * (kTellingBins + 1), 64, 1}, common::zeros())});
  }
  place_ = {common::xavier_linear(s / "query_pos_head.layers.0", 4, 2 * width), tk::relu,
            common::xavier_linear(s / "query_pos_head.layers.1", 2 * width, width)};
  first_box_ = common::mlp(s / "pre_bbox_head", {width, width, width, 4}, common::zeros());
}

Tensor Decoder::bin_shifts() const {
  // They grow exponentially from the middle up to a bound, and the outermost go twice as far.
  constexpr int64_t kHalf = kBins / 2;
  std::vector<float> powers;
  std::vector<float> factors;
  for (int64_t bin = -kHalf; bin <= kHalf; ++bin) {
    powers.push_back(static_cast<float>(std::min(std::abs(bin), kHalf - 1)) / (kHalf - 1));
    factors.push_back((bin < 0 ? -1.0F : 1.0F) * (std::abs(bin) == kHalf ? 2.0F : 1.0F));
  }
  const Tensor bound = abs(*reach_ * *curvature_);
  return (exp(log(bound + 1) * Tensor::from(powers)) - 1) * Tensor::from(factors) /
         abs(*curvature_);
}

Findings Decoder::operator()(const Queries& queries, const Memory& memory) const {
  const bool training = tk::context()->mode == TK_MODE_TRAIN;
  const Tensor shifts = bin_shifts();
  Findings found;
  Tensor x = queries.content;
  Tensor boxes = queries.boxes;
  Tensor bins;  // [B, N, 4 * bins]
  for (const Layer& layer : layers_) {
    const Tensor before = x.detach();
    const Tensor places = clamp(place_(boxes), -10, 10);
    x = layer.among_queries(x, places, queries.mask);
    const Tensor seen = layer.to_image(x + places, boxes, memory);
    const std::vector<Tensor> gates = sigmoid(layer.gate(tk::cat({x, seen}, 2))).chunk(2, 2);
    x = layer.feed_forward(layer.gate_norm(gates[0] * x + gates[1] * seen));

    const bool is_first = !bins;
    if (is_first) found.first_boxes = sigmoid(first_box_(x) + logit_of(boxes));
    bins = is_first ? layer.correct_bins(x).to(TK_FLOAT32) : layer.correct_bins(x + before) + bins;
    const Tensor chances = bins.reshape({x.size(0), x.size(1), 4, kBins}).softmax(3);
    const Tensor refined = moved(found.first_boxes.detach(), (chances * shifts).sum({3}));
    boxes = refined.detach();

    if (!training && &layer != &layers_.back()) continue;
    const Tensor logits = layer.classify(x).to(TK_FLOAT32);
    if (is_first) found.first_logits = logits;
    found.logits.push_back(logits + layer.quality(sharpness(chances)));
    found.boxes.push_back(refined);
    found.bins.push_back(bins);
  }
  return found;
}

}  // namespace dfine
