// D-FINE (Peng et al., 2024). It gives "logits" [B, Q, classes] and "pred_boxes" [B, Q, 4]. In
// training it also gives, with the D denoising queries before the Q others:
//   "layer_logits", "layer_boxes"         [B, L + 1, D + Q, ...]: each layer's, then the plain ones
//   "layer_bins", "bin_shifts"            [B, L, D + Q, 4 * bins] and [B, bins]
//   "proposal_logits", "proposal_boxes"   [B, Q, ...]: the encoder's
#include "common/backbones/by_name.hpp"
#include "common/backbones/hgnet.hpp"
#include "common/boxes/objects.hpp"
#include "denoising.hpp"

namespace dfine {
namespace {

using tk::Scope;
using tk::Tensor;

common::DfineShape shape_of(const tk::Node& options) {
  common::DfineShape shape = common::dfine_shape(options["size"].as<std::string>());
  for (auto& [name, values] : shape) {
    const tk::Node option = options[name];
    if (option.kind() == TK_NODE_INT) values = {option.as<int64_t>()};
    if (option.size() == 0) continue;
    if (name == "points" ? option.size() > 4 : option.size() != values.size())
      throw tk::BadInput(name, " needs ",
                         name == "points" ? "at most 4" : tk::concat(values.size()), " values");
    values = option.list<int64_t>();
  }
  return shape;
}

common::Backbone backbone_of(const Scope& s, const tk::Setup& setup,
                             const common::DfineShape& shape) {
  const auto trunk = setup.options["trunk"].as<std::string>();
  const auto channels = setup.description["channels"].as<int64_t>();
  if (trunk != "hgnet_v2") return common::residual_backbone(s, trunk, channels);
  const std::map<std::string, int> numbers{
      {"nano", 0}, {"small", 0}, {"medium", 2}, {"large", 4}, {"xlarge", 5}};
  return {common::HgNet(
              s, channels,
              {shape.at("stem_channels"), shape.at("middle_channels"), shape.at("stage_channels"),
               shape.at("stage_blocks"), shape.at("stage_layers"), shape.at("affine")[0] == 1}),
          shape.at("stage_channels"),
          tk::concat("hf:timm/hgnetv2_b", numbers.at(setup.options["size"].as<std::string>()),
                     ".ssld_stage2_ft_in1k")};
}

/// The box that each cell proposes unless it learns better.
struct Anchors {
  Tensor logits;  ///< [S, 4]
  Tensor usable;  ///< [S, 1]: 0 at the very edge, where the box is all of the image.

  explicit Anchors(const tk::Shape& sizes) {
    constexpr double kCertain = 1e4;
    std::vector<float> all;
    std::vector<float> flags;
    double side = 0.05;
    for (size_t level = 0; level < sizes.size(); level += 2, side *= 2) {
      const auto middle = [](int64_t cell, int64_t cells) {
        return (static_cast<float>(cell) + 0.5F) / static_cast<float>(cells);
      };
      const int64_t width = sizes[level + 1];
      for (int64_t cell = 0; cell < sizes[level] * width; ++cell) {
        const std::array<double, 4> box{middle(cell % width, width),
                                        middle(cell / width, sizes[level]), side, side};
        const bool inside = std::ranges::min(box) > 0.01F && std::ranges::max(box) < 0.99F;
        for (const double x : box)
          all.push_back(static_cast<float>(inside ? std::log(x / (1 - x)) : kCertain));
        flags.push_back(inside ? 1 : 0);
      }
    }
    logits = Tensor::from(all, {std::ssize(flags), 4});
    usable = Tensor::from(flags, {std::ssize(flags), 1});
  }
};

class Dfine {
 public:
  explicit Dfine(const tk::Setup& setup)
      : shape_(shape_of(setup.options)),
        classes_(std::ssize(common::class_names(setup.description))),
        queries_(setup.options["queries"].as<int64_t>()),
        backbone_(backbone_of((root_ / "backbone.model").backbone(), setup, shape_)),
        encoder_(root_, {backbone_.channels.end() - levels_, backbone_.channels.end()}, shape_),
        describe_cell_{common::xavier_linear(root_ / "enc_output.0", width_, width_),
                       tk::nn::LayerNorm(root_ / "enc_output.1", width_)},
        score_cell_(common::score_head(root_ / "enc_score_head", width_, classes_)),
        propose_box_(
            common::mlp(root_ / "enc_bbox_head", {width_, width_, width_, 4}, common::zeros())),
        denoising_(root_ / "denoising_class_embed", classes_, width_,
                   setup.options["denoising"].as<int64_t>()),
        decoder_(root_ / "decoder", shape_, classes_,
                 setup.options["size"].as<std::string>() == "xlarge" ? 8 : 4) {
    if (setup.description["input_size"]) tk::require_input_multiple(setup.description, 32);
    setup.describe.set("backbone", backbone_.weights);
    common::describe_class_rows(setup, "model.enc_score_head.bias", 0);
  }

  void prepare_batch(const tk::Record& batch, bool few_shapes, tk::Record& fields) const {
    if (batch.has("target_boxes")) denoising_.draw(common::read_targets(batch), few_shapes, fields);
  }

  void forward(const tk::Record& batch, tk::Record& outputs) const {
    const std::array<Tensor, 4> stages = backbone_.maps(batch["image"]);
    Memory memory;
    std::vector<Tensor> tokens;
    for (const Tensor& map : encoder_({stages.end() - levels_, stages.end()})) {
      tokens.push_back(common::as_tokens(map));
      memory.sizes.insert(memory.sizes.end(), {map.size(2), map.size(3)});
    }
    memory.cells = cat(tokens, 1);  // [B, S, C]

    // The cells that score best become the queries.
    const Anchors anchors(memory.sizes);
    const Tensor cells = describe_cell_(memory.cells * anchors.usable);
    const Tensor scores = score_cell_(cells);  // [B, S, classes]
    const int64_t count = std::min(queries_, cells.size(1));
    const Tensor best = amax(scores.detach(), {2}).topk(count, 1)[1];
    const Tensor content = common::rows_of(cells, best);  // [B, Q, C]
    const Tensor proposals =
        sigmoid(propose_box_(content) +
                index_select(anchors.logits, 0, best.flatten()).reshape({-1, count, 4}));
    Queries queries{content.detach(), proposals.detach()};

    const bool training = tk::context()->mode == TK_MODE_TRAIN;
    if (training) queries = denoising_.prepend(batch, queries);
    Findings found = decoder_(queries, memory);
    const int64_t total = queries.content.size(1);
    outputs.set("logits", found.logits.back().slice(1, total - count, total));
    outputs.set("pred_boxes", found.boxes.back().slice(1, total - count, total));
    if (!training) return;

    found.logits.push_back(found.first_logits);
    found.boxes.push_back(found.first_boxes);
    outputs.set("layer_logits", stack(found.logits, 1));
    outputs.set("layer_boxes", stack(found.boxes, 1));
    outputs.set("layer_bins", stack(found.bins, 1));
    outputs.set("bin_shifts", decoder_.bin_shifts().unsqueeze(0).expand({cells.size(0), -1}));
    outputs.set("proposal_logits", common::rows_of(scores, best));
    outputs.set("proposal_boxes", proposals);
  }

 private:
  Scope root_ = Scope() / "model";
  common::DfineShape shape_;
  int64_t levels_ = std::ssize(shape_.at("points"));
  int64_t width_ = shape_.at("decoder_width")[0];
  int64_t classes_;
  int64_t queries_;
  common::Backbone backbone_;
  HybridEncoder encoder_;
  tk::nn::Sequential describe_cell_;
  tk::nn::Linear score_cell_;
  tk::nn::Sequential propose_box_;
  Denoising denoising_;
  Decoder decoder_;
};

}  // namespace
}  // namespace dfine

TK_PLUGIN(tk::model<dfine::Dfine>("dfine"))
