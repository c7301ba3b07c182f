// RF-DETR (Robinson et al., 2025). It gives "logits" [B, Q, classes] and "pred_boxes" [B, Q, 4],
// and with masks "mask_queries" [B, Q, C + 1] and "mask_features" [B, C + 1, h, w], whose products
// are the masks' logits. In training it gives, in the place of those two, G groups of queries in L
// + 1 sets, which are the proposals and then each layer's:
//   "layer_logits", "layer_boxes"   [B, L + 1, G * Q, ...]
//   "layer_mask_queries"            [B, L + 1, G * Q, C + 1], the last channel being an offset
//   "layer_mask_features.SET"       [B, C, h, w]
#include "common/boxes/objects.hpp"
#include "decoder.hpp"
#include "mask_head.hpp"
#include "projector.hpp"
#include "trunk.hpp"

namespace rfdetr {
namespace {

using tk::Scope;
using tk::Tensor;

constexpr const char* kTrunk = "backbone.0.encoder.encoder";

/// The box that each cell proposes unless it learns better.
struct Anchors {
  Tensor boxes;     ///< [S, 4]
  Tensor handicap;  ///< [S]: what keeps the cells at the very edge from being chosen.

  Anchors(int64_t height, int64_t width) {
    const auto middle = [](int64_t cell, int64_t cells) {
      return (static_cast<float>(cell) + 0.5F) / static_cast<float>(cells);
    };
    std::vector<float> all;
    std::vector<float> handicaps;
    for (int64_t cell = 0; cell < height * width; ++cell) {
      const float x = middle(cell % width, width);
      const float y = middle(cell / width, height);
      all.insert(all.end(), {x, y, 0.05F, 0.05F});
      handicaps.push_back(std::min(x, y) > 0.01F && std::max(x, y) < 0.99F ? 0 : 1e4F);
    }
    boxes = Tensor::from(all, {height * width, 4});
    handicap = Tensor::from(handicaps);
  }
};

/// Each is [B, N, ...].
struct Proposals {
  Tensor states, logits, boxes;
};

/// The heads with which one group of queries picks its cells.
struct Proposer {
  tk::nn::Sequential describe;
  tk::nn::Linear classify;
  tk::nn::Sequential locate;

  Proposer(const Scope& s, int64_t group, int64_t width, int64_t classes)
      : describe{common::xavier_linear(s / "enc_output" / group, width, width),
                 tk::nn::LayerNorm(s / "enc_output_norm" / group, width)},
        classify(common::score_head(s / "enc_out_class_embed" / group, width, classes)),
        locate(common::mlp(s / "enc_out_bbox_embed" / group, {width, width, width, 4},
                           common::zeros())) {}
};

class Rfdetr {
 public:
  explicit Rfdetr(const tk::Setup& setup)
      : Rfdetr(setup, common::rfdetr_size(setup.options["size"].as<std::string>())) {}

  void forward(const tk::Record& batch, tk::Record& outputs) const {
    const bool training = tk::context()->mode == TK_MODE_TRAIN;
    const int64_t groups = training ? std::ssize(proposers_) : 1;
    const Tensor map = project_(trunk_(batch["image"]));  // [B, H / patch, W / patch, C]
    const int64_t count = std::min(queries_, map.size(1) * map.size(2));
    const Proposals proposals = propose(map, groups, count, training);

    // Row i of a group goes with its i-th best proposal.
    const auto rows = [&](const tk::Slot& table) {
      const Tensor by_group = (*table).reshape({groups_, queries_, -1});
      return by_group.slice(0, 0, groups).slice(1, 0, count).reshape({1, groups * count, -1});
    };
    const Tensor references = stepped(proposals.boxes.detach(), rows(first_steps_));
    const std::vector<Tensor> layers = decoder_(rows(first_states_).expand({map.size(0), -1, -1}),
                                                references, map, groups, training);
    if (!training) {
      outputs.set("logits", classify_(layers[0]));
      outputs.set("pred_boxes", stepped(references, locate_(layers[0])));
      if (!masks_) return;
      const Tensor features = masks_->features(map, batch["image"], false)[0];
      outputs.set("mask_queries", masks_->of_queries(layers[0]));
      outputs.set("mask_features", pad(features, {0, 1}, 1).permute({0, 3, 1, 2}));
      return;
    }

    const Tensor states = stack(layers, 1);  // [B, L, G * Q, C]
    const Tensor logits = classify_(states);
    const Tensor boxes = stepped(references.unsqueeze(1), locate_(states));
    const auto set_layers = [&](const char* name, const Tensor& first, const Tensor& rest) {
      outputs.set(name, tk::cat({first.unsqueeze(1).to(TK_FLOAT32), rest.to(TK_FLOAT32)}, 1));
    };
    outputs.set("logits", logits.select(1, -1).slice(1, 0, count));
    outputs.set("pred_boxes", boxes.select(1, -1).slice(1, 0, count));
    set_layers("layer_logits", proposals.logits, logits);
    set_layers("layer_boxes", proposals.boxes, boxes);
    if (!masks_) return;
    set_layers("layer_mask_queries", masks_->of_proposals(proposals.states),
               masks_->of_queries(states));
    int64_t set = 0;
    for (const Tensor& features : masks_->features(map, batch["image"], true))
      outputs.set(tk::concat("layer_mask_features.", set++), features.permute({0, 3, 1, 2}));
  }

 private:
  Rfdetr(const tk::Setup& setup, const common::RfdetrSize& size)
      : shape_(common::rfdetr_shape(size, setup.options)),
        classes_(std::ssize(common::class_names(setup.description))),
        trunk_((Scope() / kTrunk).backbone(), shape_, setup.description["channels"].as<int64_t>()),
        project_(projector(Scope() / "backbone.0.projector.stages.0", trunk_.channels(), width_,
                           shape_.at("fusion_blocks")[0])),
        first_steps_(Scope().declare("refpoint_embed.weight", {groups_ * queries_, 4},
                                     tk::Init::constant(0), TK_STATE_NO_DECAY)),
        first_states_(Scope().declare("query_feat.weight", {groups_ * queries_, width_},
                                      tk::Init::pattern({0.1, -0.1}), TK_STATE_NO_DECAY)),
        decoder_(Scope() / "transformer.decoder", shape_),
        classify_(common::score_head(Scope() / "class_embed", width_, classes_)),
        locate_(common::mlp(Scope() / "bbox_embed", {width_, width_, width_, 4}, common::zeros())) {
    const int64_t active = std::min(setup.options["active_groups"].as_or(groups_), groups_);
    for (int64_t group = 0; group < active; ++group)
      proposers_.emplace_back(Scope() / "transformer", group, width_, classes_);
    if (const auto spare = setup.options["spare_classes"].as<int64_t>(); spare > 0) {
      const Scope s = Scope() / "transformer.spare_scores";
      spare_weight_ = s.declare("weight", {spare, width_}, tk::Init::constant(0), TK_STATE_BUFFER);
      spare_bias_ = s.declare("bias", {spare}, tk::Init::constant(-100), TK_STATE_BUFFER);
    }
    if (setup.options["masks"].as_or(size.has_masks()))
      masks_.emplace(Scope() / "segmentation_head", shape_);
    describe(setup);
  }

  void describe(const tk::Setup& setup) const {
    setup.describe.set("backbone", "hf:facebook/dinov2-small");
    setup.describe.set("query_groups", std::ssize(proposers_));
    common::describe_class_rows(setup, "class_embed.bias", 0);
    common::describe_vit(setup.describe, kTrunk, shape_.at("stages").back(),
                         tk::Shape(2, shape_.at("table")[0]));
  }

  /// Each group's `count` best cells, from the best.
  Proposals propose(const Tensor& map, int64_t groups, int64_t count, bool with_logits) const {
    const Anchors anchors(map.size(1), map.size(2));
    const Tensor cells = map.flatten(1, 2);
    std::vector<Tensor> states;
    std::vector<Tensor> logits;
    std::vector<Tensor> boxes;
    for (const Proposer& proposer : std::span(proposers_).first(groups)) {
      // Describing the chosen cells again costs less than a gradient through all of them.
      const Tensor described = proposer.describe(cells);
      Tensor scores = amax(proposer.classify(described).detach(), {2});
      if (const Tensor weight = *spare_weight_; weight && states.empty())
        scores = maximum(scores, amax(linear(described.detach(), weight, *spare_bias_), {2}));
      const Tensor best = (scores - anchors.handicap).topk(count, 1)[1];
      states.push_back(with_logits ? proposer.describe(common::rows_of(cells, best))
                                   : common::rows_of(described, best));
      if (with_logits) logits.push_back(proposer.classify(states.back()));
      boxes.push_back(
          stepped(index_select(anchors.boxes, 0, best.flatten()).reshape({-1, count, 4}),
                  proposer.locate(states.back())));
    }
    if (!with_logits) return {{}, {}, boxes[0]};
    return {cat(states, 1), cat(logits, 1), cat(boxes, 1)};
  }

  common::RfdetrShape shape_;
  int64_t width_ = shape_.at("width")[0];
  int64_t queries_ = shape_.at("queries")[0];
  int64_t groups_ = shape_.at("groups")[0];
  int64_t classes_;
  Trunk trunk_;
  tk::nn::Layer project_;
  std::vector<Proposer> proposers_;
  tk::Slot spare_weight_, spare_bias_;
  /// New rows are all alike: a row's proposal depends only on a rank, so differences would be
  /// noise.
  tk::Slot first_steps_, first_states_;
  Decoder decoder_;
  tk::nn::Linear classify_;
  tk::nn::Sequential locate_;
  std::optional<MaskHead> masks_;
};

}  // namespace
}  // namespace rfdetr

TK_PLUGIN(tk::model<rfdetr::Rfdetr>("rfdetr"))
