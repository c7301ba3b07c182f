// DETR (Carion et al., 2020). It gives "logits" [B, Q, classes + 1], the last for no object, and
// "pred_boxes" [B, Q, 4]. In training it also gives every layer's, as "layer_logits" and
// "layer_boxes" [B, L, Q, ...].
#include <numbers>

#include "common/backbones/by_name.hpp"
#include "common/boxes/objects.hpp"
#include "common/transformers/layers.hpp"

namespace {

using common::AttentionBlock;
using tk::Scope;
using tk::Tensor;

/// For a map [B, C, H, W], [B, H * W, C]: sines and cosines in turn, of y and then of x, which run
/// up to 2 pi. Counted by operations, so that an exported graph takes any size.
Tensor position_code(const Tensor& map) {
  const int64_t count = map.size(1) / 4;
  std::vector<float> frequencies(count);
  for (int64_t i = 0; i < count; ++i) {
    frequencies[i] =
        static_cast<float>(2 * std::numbers::pi /
                           std::pow(10000, static_cast<double>(i) / static_cast<double>(count)));
  }
  const Tensor ones = map.detach().select(1, 0).to(TK_FLOAT32) * 0 + 1;  // [B, H, W]
  std::vector<Tensor> codes;
  for (const int64_t axis : {1, 2}) {
    const Tensor share = cumsum(ones, axis) / ones.size(axis);
    const Tensor angles = share.flatten(1).unsqueeze(2) * Tensor::from(frequencies);
    codes.push_back(tk::stack({sin(angles), cos(angles)}, 3).flatten(2));
  }
  return cat(codes, 2);
}

struct DecoderLayer {
  AttentionBlock among_queries;
  AttentionBlock to_image;
  tk::nn::Layer feed_forward;

  DecoderLayer(const Scope& s, const common::LayerShape& shape)
      : among_queries(s, "self_attn", shape),
        to_image(s, "encoder_attn", shape),
        feed_forward(common::feed_forward_block(s, shape)) {}
};

class Detr {
 public:
  explicit Detr(const tk::Setup& setup)
      : shape_{.width = setup.options["width"].as<int64_t>(),
               .heads = setup.options["heads"].as<int64_t>(),
               .hidden = setup.options["hidden"].as<int64_t>(),
               .dropout = setup.options["dropout"].as<double>()},
        backbone_(common::residual_backbone((root_ / "backbone.model").backbone(),
                                            setup.options["trunk"].as<std::string>(),
                                            setup.description["channels"].as<int64_t>())),
        project_(root_ / "input_projection", backbone_.channels.back(), shape_.width,
                 {.bias = true}),
        queries_(root_ / "query_position_embeddings", setup.options["queries"].as<int64_t>(),
                 shape_.width),
        norm_(root_ / "decoder.layernorm", shape_.width),
        classify_(Scope() / "class_labels_classifier", shape_.width,
                  std::ssize(common::class_names(setup.description)) + 1),
        locate_(common::mlp(Scope() / "bbox_predictor",
                            {shape_.width, shape_.width, shape_.width, 4})) {
    if (shape_.width % 4 != 0) throw tk::BadInput("width must be a multiple of 4");
    for (int64_t i = 0; i < setup.options["encoder_layers"].as<int64_t>(); ++i)
      encoder_.emplace_back(root_ / "encoder.layers" / i, shape_);
    for (int64_t i = 0; i < setup.options["decoder_layers"].as<int64_t>(); ++i)
      decoder_.emplace_back(root_ / "decoder.layers" / i, shape_);
    setup.describe.set("backbone", backbone_.weights);
    common::describe_class_rows(setup, "class_labels_classifier.bias", 1);
  }

  void forward(const tk::Record& batch, tk::Record& outputs) const {
    const Tensor map = project_(backbone_.maps(batch["image"]).back());  // [B, C, H/32, W/32]
    const Tensor places = position_code(map);
    Tensor memory = common::as_tokens(map);
    for (const common::EncoderLayer& layer : encoder_) memory = layer(memory, places);

    const Tensor keys = memory + places;
    const Tensor queries = queries_.weight().unsqueeze(0);  // [1, Q, C]
    Tensor x = queries.detach() * 0;
    std::vector<Tensor> states;
    for (const DecoderLayer& layer : decoder_) {
      x = layer.among_queries(x, queries);
      x = layer.feed_forward(layer.to_image.across(x, queries, keys, memory));  // [B, Q, C]
      states.push_back(x);
    }

    const bool training = tk::context()->mode == TK_MODE_TRAIN;
    const Tensor found = norm_(training ? stack(states, 1) : x);
    const Tensor logits = classify_(found);
    const Tensor boxes = sigmoid(locate_(found).to(TK_FLOAT32));
    outputs.set("logits", training ? logits.select(1, -1) : logits);
    outputs.set("pred_boxes", training ? boxes.select(1, -1) : boxes);
    if (!training) return;
    outputs.set("layer_logits", logits);
    outputs.set("layer_boxes", boxes);
  }

 private:
  Scope root_ = Scope() / "model";
  common::LayerShape shape_;
  common::Backbone backbone_;
  tk::nn::Conv project_;
  tk::nn::Embedding queries_;
  std::vector<common::EncoderLayer> encoder_;
  std::vector<DecoderLayer> decoder_;
  tk::nn::LayerNorm norm_;
  tk::nn::Linear classify_;
  tk::nn::Sequential locate_;
};

}  // namespace

TK_PLUGIN(tk::model<Detr>("detr"))
