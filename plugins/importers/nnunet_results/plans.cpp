#include "plans.hpp"

namespace nnunet_results {
namespace {

/// A value for each stage, from a list or from one number for all.
std::vector<int64_t> for_stages(const tk::Node& given, size_t stages) {
  return given.kind() == TK_NODE_LIST ? given.list<int64_t>()
                                      : std::vector(stages, given.as<int64_t>());
}

/// A value for each axis of each stage.
std::vector<int64_t> flattened(const tk::Node& given, size_t stages, size_t axes) {
  std::vector<int64_t> all;
  for (size_t stage = 0; stage < stages; ++stage) {
    const auto own = for_stages(given.kind() == TK_NODE_LIST ? given.at(stage) : given, axes);
    all.insert(all.end(), own.begin(), own.end());
  }
  return all;
}

/// Plans may be edited by hand, to layers whose tensors do not show it.
void require_usual_layers(const tk::Node& kwargs) {
  const auto require = [](bool holds, const char* key) {
    if (!holds)
      throw tk::BadInput("its plans set '", key, "' otherwise than nnU-Net's planners do");
  };
  require(class_name(kwargs["nonlin"]) == "LeakyReLU", "nonlin");
  require(kwargs["nonlin_kwargs"]["negative_slope"].as_or(0.01) == 0.01, "nonlin_kwargs");
  require(class_name(kwargs["norm_op"]).starts_with("InstanceNorm") ||
              class_name(kwargs["norm_op"]).starts_with("BatchNorm"),
          "norm_op");
  require(kwargs["norm_op_kwargs"]["eps"].as_or(1e-5) == 1e-5, "norm_op_kwargs");
  require(!kwargs["nonlin_first"].as_or(false), "nonlin_first");
}

}  // namespace

std::string class_name(const tk::Node& dotted) {
  const auto name = dotted.as_or<std::string>("");
  return name.substr(name.rfind('.') + 1);
}

Configuration::Configuration(const tk::Node& plans, const std::string& name) {
  const tk::Node all = plans["configurations"];
  for (std::string next = name; !next.empty();
       next = lineage_.back()["inherits_from"].as_or<std::string>("")) {
    if (!all[next]) throw tk::BadInput("its plans.json has no configuration '", next, "'");
    if (lineage_.size() == all.size())
      throw tk::BadInput("its configuration '", name, "' inherits from itself");
    lineage_.push_back(all[next]);
  }
}

tk::Node Configuration::operator[](const std::string& key) const {
  for (const tk::Node& own : lineage_) {
    if (own[key]) return own[key];
  }
  return lineage_.at(0)[key];
}

void Configuration::import_network(const tk::NodeWriter& model) const {
  const Configuration& self = *this;
  // Up to version 2.2.1, the network's settings lay beside the others, under other names.
  const bool is_old = !self["architecture"];
  const tk::Node kwargs = self["architecture"]["arch_kwargs"];
  const std::string network =
      class_name(is_old ? self["UNet_class_name"] : self["architecture"]["network_class_name"]);
  const bool is_residual = network == "ResidualEncoderUNet";
  if (!is_residual && network != "PlainConvUNet")
    throw tk::BadInput("its network is a '", network,
                       "', and the toolkit has PlainConvUNet and ResidualEncoderUNet");
  if (!is_old) require_usual_layers(kwargs);

  const tk::Node kernels = is_old ? self["conv_kernel_sizes"] : kwargs["kernel_sizes"];
  const size_t stages = is_old ? kernels.size() : kwargs["n_stages"].as<size_t>();
  if (stages < 2 || stages > 10)
    throw tk::BadInput("its network has ", stages, " stages, and may have from 2 to 10");
  std::vector<int64_t> features =
      for_stages(is_old ? self["UNet_base_num_features"] : kwargs["features_per_stage"], stages);
  for (size_t s = 1; is_old && s < stages; ++s)
    features[s] = std::min(2 * features[s - 1], self["unet_max_num_features"].as<int64_t>());
  const size_t axes = self["patch_size"].size();
  model.set("encoder", is_residual ? "residual" : "plain");
  model.set("features", features);
  model.set("kernels", flattened(kernels, stages, axes));
  model.set("strides",
            flattened(is_old ? self["pool_op_kernel_sizes"] : kwargs["strides"], stages, axes));
  model.set("blocks",
            for_stages(is_old ? self["n_conv_per_stage_encoder"]
                              : kwargs[is_residual ? "n_blocks_per_stage" : "n_conv_per_stage"],
                       stages));
  model.set("decoder_blocks", for_stages(is_old ? self["n_conv_per_stage_decoder"]
                                                : kwargs["n_conv_per_stage_decoder"],
                                         stages - 1));
  if (class_name(kwargs["norm_op"]).starts_with("BatchNorm")) model.set("norm", "batch");
}

}  // namespace nnunet_results
