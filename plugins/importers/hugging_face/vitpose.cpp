#include "vitpose.hpp"

#include <regex>

#include "common/poses/joint_names.hpp"
#include "common/poses/skeleton.hpp"
#include "common/transformers/vitpose_sizes.hpp"
#include "labels.hpp"
#include "networks.hpp"

namespace hugging_face {
namespace {

constexpr int64_t kVitPosePatch = 16;

tk::Shape sides_of(const tk::Node& node, const tk::Shape& otherwise) {
  if (node.kind() == TK_NODE_LIST) return node.list<int64_t>();
  return node ? tk::Shape(2, node.as<int64_t>()) : otherwise;
}

/// The head reads the last of the listed stages, so no layer after that counts.
int64_t layers_in_use(const tk::Node& trunk) {
  if (!trunk) return 4;
  const auto all = trunk["num_hidden_layers"].as_or<int64_t>(12);
  for (const std::string prefix : {"", "_"}) {
    if (const auto stages = trunk[prefix + "out_indices"].list<int64_t>(); !stages.empty())
      return stages.back() < 0 ? all + 1 + stages.back() : stages.back();
    const auto names = trunk[prefix + "out_features"].list<std::string>();
    for (int64_t stage = 1; stage < all && !names.empty(); ++stage) {
      if (names.back() == tk::concat("stage", stage)) return stage;
    }
  }
  return all;
}

/// Keeps the first `layers`. Of each one's experts, it keeps the first, which is COCO's, as the
/// last rows of fc2.
void keep_used_tensors(tk::Record& tensors, int64_t layers) {
  const std::regex in_layer(R"((backbone\.encoder\.layer\.(\d{1,6})\.)(mlp\.experts\.(\d+))?(.*))");
  for (const tk::Field& field : tensors.fields()) {
    std::smatch parts;
    if (!std::regex_match(field.name, parts, in_layer)) continue;
    const bool is_used = std::stoi(parts[2]) < layers;
    if (!is_used || parts[3].matched) tensors.erase(field.name);
    const std::string shared = parts[1].str() + "mlp.fc2" + parts[5].str();
    if (!is_used || parts[4] != "0" || !tensors.has(shared)) continue;
    const tk::Tensor first = tensors[shared];
    if (first.rank() == 0 || first.rank() != field.tensor.rank() ||
        first.numel() * field.tensor.size(0) != field.tensor.numel() * first.size(0))
      throw tk::BadInput("its ", field.name, " does not fit ", shared);
    tensors.set(shared, tk::cat({first, field.tensor}, 0));
  }
}

void describe_joints(const tk::Node& config, const tk::NodeWriter& description) {
  const std::vector<std::string> names = Labels(config).names;
  const common::Skeleton coco = common::Skeleton::load("coco17");
  const bool are_named = names.front() != "LABEL_0" && !common::are_numbered(names);
  const bool is_coco = std::ssize(names) == coco.size() &&
                       (!are_named || common::find_joints(coco.names, names) ==
                                          common::find_joints(coco.names, coco.names));
  const auto known = is_coco ? coco : common::Skeleton::built_in(names, std::ssize(names));
  known.value_or(common::Skeleton::of_names(names)).describe(description);
  const bool is_person = known || common::same_joints(coco.names, names);
  description.set("classes", std::vector<std::string>{is_person ? "person" : "object"});
}

void import_vitpose_options(const tk::Node& config, const tk::NodeWriter& model) {
  const tk::Node trunk = config["backbone_config"];
  const auto width = trunk["hidden_size"].as_or<int64_t>(768);
  const common::VitPoseSize size = std::ranges::min(
      common::kVitPoseSizes, {}, [&](const auto& other) { return std::abs(other.width - width); });
  model.set("size", std::string(size.name));
  model.set("trunk", "vitpose");
  model.set("decoder", config["use_simple_decoder"].as_or(true) ? "simple" : "classic");
  model.set("width", width);
  model.set("layers", layers_in_use(trunk));
  model.set("heads", trunk["num_attention_heads"].as_or<int64_t>(12));
  model.set("mlp_ratio", trunk["mlp_ratio"].as_or<int64_t>(4));
  model.set("eps", trunk["layer_norm_eps"].as_or(1e-12));
}

}  // namespace

void import_vitpose(const tk::Node& config, const tk::Node& processor, tk::Record& tensors,
                    const tk::NodeWriter& checkpoint) {
  const tk::Node trunk = config["backbone_config"];
  require_usual<std::string>(trunk, "model_type", "vitpose_backbone");
  require_usual<std::string>(trunk, "hidden_act", "gelu");
  require_usual(trunk, "qkv_bias", true);
  require_usual(config, "scale_factor", 4);
  require_usual(processor, "do_affine_transform", true);
  require_usual(processor, "normalize_factor", 200.0);
  if (sides_of(trunk["patch_size"], {kVitPosePatch, kVitPosePatch}) != tk::Shape(2, kVitPosePatch))
    throw tk::BadInput("its 'patch_size' must be 16");
  const tk::Shape size = sides_of(trunk["image_size"], {256, 192});
  if (size.size() != 2) throw tk::BadInput("its 'image_size' must be a height and a width");
  if (const tk::Node crop = processor["size"];
      crop["height"].as_or(size[0]) != size[0] || crop["width"].as_or(size[1]) != size[1])
    throw tk::BadInput("its processor's 'size' is not its network's 'image_size'");

  keep_used_tensors(tensors, layers_in_use(trunk));
  import_vitpose_options(config, checkpoint["recipe"]["model"]);
  checkpoint["recipe"].set("plugin", "vitpose");
  checkpoint["recipe"].set("backbone", "none");
  checkpoint["recipe"].set("input_size", size);
  const tk::NodeWriter description = checkpoint["description"];
  description.set("input_size", size);
  description.set("channels", trunk["num_channels"].as_or<int64_t>(3));
  description["patch_grid"].set("cells",
                                tk::Shape{size[0] / kVitPosePatch, size[1] / kVitPosePatch});
  describe_joints(config, description);
}

}  // namespace hugging_face
