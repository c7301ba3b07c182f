#include "networks.hpp"

#include <regex>

#include "common/transformers/dfine_sizes.hpp"

namespace hugging_face {
namespace {

using Renamings = std::vector<std::pair<const char*, const char*>>;
using tk::Shape;

/// Each pattern in turn. Of two tensors that come to have one name, the earlier owner stays.
void rename(tk::Record& tensors, const Renamings& renamings) {
  for (const auto& [pattern, replacement] : renamings) {
    const std::regex expression(pattern);
    for (const tk::Field& field : tensors.fields()) {
      const std::string name = std::regex_replace(field.name, expression, replacement);
      if (name == field.name) continue;
      tensors.erase(field.name);
      if (!tensors.has(name)) tensors.set(name, field.tensor);
    }
  }
}

/// A state_dict() has the names of transformers' classes, and a saved folder those of older ones.
void restore_file_names(tk::Record& tensors) {
  rename(tensors, {{R"(\.o_proj\.)", ".out_proj."},
                   {R"(\.mlp\.(fc1|layers\.0)\.)", ".fc1."},
                   {R"(\.mlp\.(fc2|layers\.1)\.)", ".fc2."},
                   {R"(\.encoder\.aifi\.)", ".encoder.encoder."}});
}

/// From transformers' own ResNet to timm's names.
void rename_resnet(tk::Record& tensors) {
  Renamings renamings{{R"(embedder\.embedder\.convolution)", "conv1"},
                      {R"(embedder\.embedder\.normalization)", "bn1"},
                      {R"(shortcut\.convolution)", "downsample.0"},
                      {R"(shortcut\.normalization)", "downsample.1"}};
  std::vector<std::pair<std::string, std::string>> numbered;
  for (int i = 0; i < 4; ++i) {
    numbered.emplace_back(tk::concat(R"(encoder\.stages\.)", i, R"(\.layers)"),
                          tk::concat("layer", i + 1));
    numbered.emplace_back(tk::concat(R"(layer\.)", i, R"(\.convolution)"),
                          tk::concat("conv", i + 1));
    numbered.emplace_back(tk::concat(R"(layer\.)", i, R"(\.normalization)"),
                          tk::concat("bn", i + 1));
  }
  for (const auto& [pattern, name] : numbered)
    renamings.emplace_back(pattern.c_str(), name.c_str());
  rename(tensors, renamings);
}

std::string detr_trunk(const tk::Node& config, tk::Record& tensors) {
  const tk::Node trunk = config["backbone_config"];
  const std::string type = trunk["model_type"].as_or<std::string>(
      config["use_timm_backbone"].as_or(true) ? "timm_backbone" : "resnet");
  if (type == "timm_backbone") {
    require_usual(trunk, "output_stride", 32);
    return trunk["backbone"].as_or(config["backbone"].as_or<std::string>("resnet50"));
  }
  if (type != "resnet") throw tk::BadInput("its backbone is a '", type, "', and not a ResNet");
  for (const char* key : {"downsample_in_first_stage", "downsample_in_bottleneck"})
    require_usual(trunk, key, false);
  require_usual<std::string>(trunk, "hidden_act", "relu");
  rename_resnet(tensors);
  const Shape depths = trunk["depths"] ? trunk["depths"].list<int64_t>() : Shape{3, 4, 6, 3};
  if (trunk["layer_type"].as_or<std::string>("bottleneck") == "basic")
    return depths == Shape{2, 2, 2, 2} ? "resnet18" : "resnet34";
  return depths == Shape{3, 4, 23, 3} ? "resnet101" : "resnet50";
}

Shape numbers(const tk::Node& node, const Shape& otherwise) {
  if (node.kind() == TK_NODE_LIST) return node.list<int64_t>();
  return node ? Shape{node.as<int64_t>()} : otherwise;
}

void require_published_dfine(const tk::Node& config, int64_t levels) {
  const tk::Node trunk = config["backbone_config"];
  require_usual<std::string>(trunk, "model_type", "hgnet_v2");
  require_usual<std::string>(trunk, "hidden_act", "relu");
  require_usual(trunk, "stem_strides", Shape{2, 1, 1, 2, 1});
  require_usual(trunk, "stage_downsample_strides", Shape{2, 2, 2, 2});
  const Shape stages = numbers(trunk["out_indices"], {4});
  if (stages.empty() || stages.back() != 4 || stages.front() != 5 - std::ssize(stages) ||
      numbers(config["encode_proj_layers"], {2}) != Shape{levels - 1})
    throw tk::BadInput("it must use the backbone's last stages, and attend within the very last");
  for (const char* key : {"encoder_attention_heads", "decoder_attention_heads"})
    require_usual(config, key, 8);
  for (const char* key : {"layer_norm_eps", "batch_norm_eps"}) require_usual(config, key, 1e-5);
  for (const char* key : {"normalize_before", "learn_initial_query"})
    require_usual(config, key, false);
  for (const auto& [key, usual] : {std::pair("activation_function", "silu"),
                                   {"encoder_activation_function", "gelu"},
                                   {"decoder_activation_function", "relu"},
                                   {"decoder_method", "default"}})
    require_usual<std::string>(config, key, usual);
  require_usual(config, "positional_encoding_temperature", 10000.0);
  require_usual(config, "decoder_offset_scale", 0.5);
  require_usual(config, "eval_idx", -1);
  if (config["eval_size"]) throw tk::BadInput("its 'eval_size' must be null");
}

common::DfineShape dfine_shape_of(const tk::Node& config) {
  const tk::Node trunk = config["backbone_config"];
  const auto levels = config["num_feature_levels"].as_or<int64_t>(3);
  if (levels < 1 || levels > 4) throw tk::BadInput("its 'num_feature_levels' must be from 1 to 4");
  require_published_dfine(config, levels);
  const auto width = config["encoder_hidden_dim"].as_or<int64_t>(256);
  const double expansion = config["hidden_expansion"].as_or(1.0);
  const Shape stem = numbers(trunk["stem_channels"], {3, 32, 48});
  if (stem.size() != 3) throw tk::BadInput("its 'stem_channels' must be three numbers");
  Shape points = numbers(config["decoder_n_points"], {4});
  if (points.size() == 1) points = Shape(levels, points[0]);
  return {{"stem_channels", {stem[1], stem[2]}},
          {"middle_channels", numbers(trunk["stage_mid_channels"], {48, 96, 192, 384})},
          {"stage_channels", numbers(trunk["stage_out_channels"], {128, 512, 1024, 2048})},
          {"stage_blocks", numbers(trunk["stage_num_blocks"], {1, 1, 3, 1})},
          {"stage_layers", numbers(trunk["stage_numb_of_layers"], {6, 6, 6, 6})},
          {"affine", {trunk["use_learnable_affine_block"].as_or(false) ? 1 : 0}},
          {"encoder_width", {width}},
          {"encoder_hidden", {config["encoder_ffn_dim"].as_or<int64_t>(1024)}},
          {"branch_width", {static_cast<int64_t>(expansion * static_cast<double>(width) / 2)}},
          {"branch_blocks", {std::llrint(3 * config["depth_mult"].as_or(1.0))}},
          {"decoder_width", {config["d_model"].as_or<int64_t>(256)}},
          {"decoder_hidden", {config["decoder_ffn_dim"].as_or<int64_t>(1024)}},
          {"decoder_layers", {config["decoder_layers"].as_or<int64_t>(6)}},
          {"points", points}};
}

}  // namespace

void import_detr(const tk::Node& config, tk::Record& tensors, const tk::NodeWriter& model) {
  const auto heads = config["encoder_attention_heads"].as_or<int64_t>(8);
  require_usual(config, "dilation", false);
  require_usual(config, "decoder_attention_heads", heads);
  require_usual<std::string>(config, "activation_function", "relu");
  require_usual<std::string>(config, "position_embedding_type", "sine");
  restore_file_names(tensors);
  rename(tensors, {{R"(\.conv_encoder\.)", "."}});
  model.set("trunk", detr_trunk(config, tensors));
  model.set("width", config["d_model"].as_or<int64_t>(256));
  model.set("heads", heads);
  model.set("hidden", config["encoder_ffn_dim"].as_or<int64_t>(2048));
  model.set("encoder_layers", config["encoder_layers"].as_or<int64_t>(6));
  model.set("decoder_layers", config["decoder_layers"].as_or<int64_t>(6));
  model.set("queries", config["num_queries"].as_or<int64_t>(100));
  model.set("dropout", config["dropout"].as_or(0.1));
}

void import_dfine(const tk::Node& config, tk::Record& tensors, const tk::NodeWriter& model) {
  restore_file_names(tensors);
  rename(tensors, {{R"(^(class|bbox)_embed\.)", "model.decoder.$1_embed."}});
  const common::DfineShape shape = dfine_shape_of(config);
  const auto differences = [&](const char* size) {
    common::DfineShape own = shape;
    const common::DfineShape published = common::dfine_shape(size);
    std::erase_if(own,
                  [&](const auto& entry) { return published.at(entry.first) == entry.second; });
    return own;
  };
  const char* const nearest = std::ranges::min(
      common::kDfineSizes, {}, [&](const char* size) { return differences(size).size(); });
  model.set("size", nearest);
  for (const auto& [option, values] : differences(nearest))
    values.size() == 1 ? model.set(option, values[0]) : model.set(option, values);
  model.set("queries", config["num_queries"].as_or<int64_t>(300));
  model.set("denoising", config["num_denoising"].as_or<int64_t>(100));
}

}  // namespace hugging_face
