// The SSD plugins keep MindSpore's names for layers, so only their ends differ.
#include <array>
#include <string_view>

#include "ckpt.hpp"
#include "toolkit/sdk.hpp"

namespace {

bool drop_prefix(std::string& name, std::string_view prefix) {
  if (!name.starts_with(prefix)) return false;
  name.erase(0, prefix.size());
  return true;
}

std::string checkpoint_name(std::string name) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kNormNames{
      {{".gamma", ".weight"},
       {".beta", ".bias"},
       {".moving_mean", ".running_mean"},
       {".moving_variance", ".running_var"}}};
  const bool is_momentum = drop_prefix(name, "moments.");
  drop_prefix(name, "network.");
  for (const auto& [theirs, ours] : kNormNames) {
    if (name.ends_with(theirs)) name.replace(name.size() - theirs.size(), theirs.size(), ours);
  }
  return is_momentum ? "optimizer/momentum_buffer/" + name : name;
}

/// A depthwise kernel may be [1, C, k, k]; no layer of these networks has only one output.
tk::Tensor in_our_layout(const tk::Tensor& tensor) {
  if (tensor.rank() != 4 || tensor.size(0) != 1) return tensor;
  return permute(tensor, {1, 0, 2, 3});
}

struct Variant {
  std::string plugin;
  std::string mark;             ///< A tensor that no other variant has.
  std::vector<double> steps{};  ///< None where the original's are the default.
  int64_t side = 300;
  bool has_compat = true;
};

const std::vector<Variant>& variants() {
  static const std::vector<Variant> all{
      {.plugin = "ssd_resnet34",
       .mark = "feature_extractor.module.conv1.weight",
       .steps = {7, 15, 30, 60, 100, 300},
       .has_compat = false},
      {.plugin = "ssd_mobilenet_v2",
       .mark = "backbone.expand_layer_conv_13.features.0.weight",
       .steps = {16, 32, 64, 100, 150, 300}},
      {.plugin = "ssd_vgg16", .mark = "b6_1.weight", .steps = {8, 16, 32, 64, 100, 300}},
      {.plugin = "ssd_mobilenet_v1_fpn",
       .mark = "feature_extractor.mobilenet_v1.network.0.0.weight",
       .side = 640},
      {.plugin = "ssd_resnet50_fpn", .mark = "feature_extractor.resnet.conv1.weight", .side = 640}};
  return all;
}

struct MindSpore {
  void read_weights(const std::string& path, tk::Record& tensors) const {
    for (const auto& [name, tensor] : ckpt::read(path)) {
      if (name == "learning_rate" || name == "momentum") continue;  // The recipe has those.
      tensors.set(checkpoint_name(name), in_our_layout(tensor));
    }
  }

  void convert(const tk::Node& shapes, const tk::NodeWriter& recipe) const {
    const auto variant =
        std::ranges::find_if(variants(), [&](const Variant& it) { return bool{shapes[it.mark]}; });
    if (variant == variants().end()) return;
    recipe.set("plugin", variant->plugin);
    recipe.set("input_size", std::vector{variant->side, variant->side});
    if (variant->has_compat) recipe["model"].set("compat", true);
    if (shapes["backbone.b1.1.running_mean"]) recipe["model"].set("batch_norm", true);
    if (!variant->steps.empty()) recipe["codec"].set("steps", variant->steps);
    recipe["codec"].set("compat_nms", true);
    recipe["predict"].set("max_detections", 100);
    recipe["metrics"]["coco_bbox"].set("compat_images", true);
    recipe["transforms"]["normalize"].set("mean", std::vector{0.485, 0.456, 0.406});
    recipe["transforms"]["normalize"].set("std", std::vector{0.229, 0.224, 0.225});
  }
};

}  // namespace

TK_PLUGIN(tk::importer<MindSpore>("mindspore"))
