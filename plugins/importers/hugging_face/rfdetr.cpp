#include "rfdetr.hpp"

#include <charconv>

#include "common/transformers/rfdetr_sizes.hpp"
#include "labels.hpp"
#include "networks.hpp"

namespace hugging_face {
namespace {

bool has_mask_head(const tk::Record& tensors) { return tensors.has("segmentation_head.bias"); }

int64_t square_side(const tk::Node& trunk, const char* key, int64_t otherwise) {
  if (trunk[key].kind() != TK_NODE_LIST) return trunk[key].as_or(otherwise);
  const tk::Shape sides = trunk[key].list<int64_t>();
  if (sides.size() != 2 || sides[0] != sides[1]) throw tk::BadInput("its '", key, "' is no square");
  return sides[0];
}

tk::Shape tapped_stages(const tk::Node& trunk) {
  if (!trunk) return {2, 5, 8, 11};
  const auto all = trunk["num_hidden_layers"].as_or<int64_t>(12);
  tk::Shape stages = trunk["out_indices"].list<int64_t>();
  for (int64_t& stage : stages) stage += stage < 0 ? all + 1 : 0;
  if (!stages.empty()) return stages;
  for (const std::string& name : trunk["out_features"].list<std::string>()) {
    int64_t stage = 0;
    std::from_chars(name.data() + std::min<size_t>(name.size(), 5), name.data() + name.size(),
                    stage);
    stages.push_back(stage);
  }
  return stages.empty() ? tk::Shape{all} : stages;
}

void require_published_rfdetr(const tk::Node& config) {
  const tk::Node trunk = config["backbone_config"];
  require_usual<std::string>(trunk, "model_type", "rf_detr_dinov2");
  require_usual<std::string>(trunk, "hidden_act", "gelu");
  require_usual(trunk, "mlp_ratio", 4);
  require_usual(trunk, "layer_norm_eps", 1e-6);
  require_usual(trunk, "use_swiglu_ffn", false);
  require_usual(trunk, "apply_layernorm", true);
  require_usual(config, "hidden_expansion", 0.5);
  require_usual(config, "layer_norm_eps", 1e-5);
  require_usual(config, "num_feature_levels", 1);
  require_usual<std::string>(config, "activation_function", "silu");
  require_usual<std::string>(config, "decoder_activation_function", "relu");
  require_usual<std::string>(config, "segmentation_head_activation_function", "gelu");
}

common::RfdetrShape rfdetr_shape_of(const tk::Node& config) {
  const tk::Node trunk = config["backbone_config"];
  const int64_t patch = std::max<int64_t>(square_side(trunk, "patch_size", 14), 1);
  const auto number = [](const tk::Node& node, int64_t usual) {
    return tk::Shape{node.as_or(usual)};
  };
  return {{"patch", {patch}},
          {"windows", number(trunk["num_windows"], 4)},
          {"table", {square_side(trunk, "image_size", trunk ? 224 : 518) / patch}},
          {"stages", tapped_stages(trunk)},
          {"trunk_width", number(trunk["hidden_size"], trunk ? 768 : 384)},
          {"trunk_heads", number(trunk["num_attention_heads"], trunk ? 12 : 6)},
          {"fusion_blocks", number(config["c2f_num_blocks"], 3)},
          {"width", number(config["d_model"], 256)},
          {"hidden", number(config["decoder_ffn_dim"], 2048)},
          {"heads", number(config["decoder_self_attention_heads"], 8)},
          {"sampling_heads", number(config["decoder_cross_attention_heads"], 16)},
          {"points", number(config["decoder_n_points"], 4)},
          {"decoder_layers", number(config["decoder_layers"], 3)},
          {"queries", number(config["num_queries"], 300)},
          {"groups", number(config["group_detr"], 13)},
          {"mask_hidden", number(config["intermediate_size"], 1024)},
          {"mask_stride", number(config["mask_downsample_ratio"], 4)}};
}

/// The token for hidden patches, and the trunk's layers after its last stage.
void drop_unused_tensors(tk::Record& tensors, int64_t layers) {
  const std::string prefix = "backbone.0.encoder.encoder.encoder.layer.";
  tensors.erase("backbone.0.encoder.encoder.embeddings.mask_token");
  for (const tk::Field& field : tensors.fields()) {
    if (!field.name.starts_with(prefix)) continue;
    int64_t layer = 0;
    std::from_chars(&field.name[prefix.size()], field.name.data() + field.name.size(), layer);
    if (layer >= layers) tensors.erase(field.name);
  }
}

/// The rows that are no class leave the heads, but the proposals were ranked by them too.
int64_t keep_spare_rows(tk::Record& tensors, const Labels& labels) {
  std::vector<int64_t> spare;
  for (int64_t row = 0; row < labels.row_count; ++row) {
    if (!std::ranges::binary_search(labels.rows, row)) spare.push_back(row);
  }
  for (const std::string part : {"weight", "bias"}) {
    const auto head = tensors.find("transformer.enc_out_class_embed.0." + part);
    if (spare.empty() || !head || head->tensor.size(0) != labels.row_count) return 0;
    tensors.set("transformer.spare_scores." + part,
                index_select(head->tensor, 0, tk::Tensor::from(spare)));
  }
  return std::ssize(spare);
}

}  // namespace

void import_rfdetr(const tk::Node& config, tk::Record& tensors, const tk::NodeWriter& model) {
  require_published_rfdetr(config);
  const common::RfdetrShape shape = rfdetr_shape_of(config);
  const bool has_masks = has_mask_head(tensors);
  const auto differences = [&](const common::RfdetrSize& size) {
    common::RfdetrShape own = shape;
    const common::RfdetrShape published = size.shape();
    std::erase_if(own, [&](const auto& it) { return published.at(it.first) == it.second; });
    return own;
  };
  const common::RfdetrSize nearest =
      std::ranges::min(common::kRfdetrSizes, {}, [&](const common::RfdetrSize& size) {
        return std::pair(size.has_masks() != has_masks, differences(size).size());
      });
  model.set("size", nearest.name);
  for (const auto& [option, values] : differences(nearest))
    option == "stages" ? model.set(option, values) : model.set(option, values[0]);
  model.set("spare_classes", keep_spare_rows(tensors, Labels(config)));
  drop_unused_tensors(tensors, shape.at("stages").back());
}

void finish_rfdetr(const tk::Record& tensors, const tk::NodeWriter& recipe) {
  recipe["transforms"]["resize"].set("antialias", false);
  recipe["transforms"]["resize"].set("floats", true);
  if (!has_mask_head(tensors)) return;
  recipe["codec"].set("use", "query_masks");
  recipe["metrics"]["coco_segm"].set("use", "coco_segm");
  recipe["eval"].set("select", "segm_AP");
}

}  // namespace hugging_face
