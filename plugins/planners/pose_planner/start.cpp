#include "start.hpp"

#include <map>

namespace pose_planner {
namespace {

using common::Plan;
using common::Rates;
using common::Situation;

constexpr const char* kSmallTransformer = "hf:facebook/dinov2-small";
/// For a network all of which has been trained, and for one none of which has.
constexpr Rates kTunedRates{2e-4, 0.5, 0.01, 1};
constexpr Rates kUntrainedRates{1e-3, 1, 0.01, 1};

double cost_of_network(const std::string& name) {
  const std::map<std::string, double> costs{
      {"small", 800},      {"base", 2400},    {"large", 7700},        {"huge", 15600},
      {"simplepose", 700}, {"fastpose", 750}, {"fastpose_duc", 1700}, {"hrnet", 1000}};
  return costs.at(name);
}

std::string given_backbone(const Situation& situation) {
  return situation["given.backbone"].as_or<std::string>("");
}

std::string plan_plugin(const Situation& situation, const Plan& plan) {
  const std::string backbone = given_backbone(situation);
  const auto names = [&](const char* trunk) { return backbone.find(trunk) != std::string::npos; };
  const bool has_transformer = backbone.empty() ? situation.can_fetch(kSmallTransformer)
                                                : backbone == "auto" || names("dino");
  const std::string own = has_transformer ? "vitpose" : names("hrnet") ? "hrnet" : "simplepose";
  std::string plugin = situation["plugin"].as_or(own);
  plan.choose_plugin(plugin);
  plan.because("plugin", "The labels are keypoints",
               has_transformer ? "." : ", and without DINOv2's weights convolutions learn sooner.");
  return plugin;
}

/// Plans the first of those weights that can be had, unless the user has chosen. Returns what the
/// backbone starts from, which may be "none".
std::string plan_backbone(const Situation& situation, const Plan& plan,
                          const std::vector<std::string>& choices, const char* reason) {
  if (situation.is_given("backbone")) return given_backbone(situation);
  const auto found = std::ranges::find_if(
      choices, [&](const std::string& weights) { return situation.can_fetch(weights); });
  const bool is_new = found == choices.end();
  plan.set("backbone", is_new ? "none" : *found);
  plan.because("backbone",
               is_new ? "No weights can be had, so the run needs far more time and data." : reason);
  return is_new ? "none" : *found;
}

/// The weights that the model names for its backbone, as it is configured.
std::vector<std::string> own_backbones(const Situation& situation) {
  const tk::Node named = situation["description.backbone"];
  return named ? std::vector{named.as<std::string>()} : std::vector<std::string>();
}

Start plan_transformer(const Situation& situation, const Plan& plan) {
  std::string size = situation["recipe.model.size"].as_or<std::string>("small");
  if (situation.is_given("weights")) return {cost_of_network(size), kTunedRates};
  for (const char* named : {"base", "large"}) {
    if (situation.is_given("model.size") ||
        given_backbone(situation).find(tk::concat("dinov2-", named)) == std::string::npos)
      continue;
    plan.set("model.size", size = named);
    plan.because("model.size", "That is the size of the backbone.");
  }
  // Weights do not fit a trunk of other dimensions.
  const bool is_reshaped = situation.is_given("model.width") || situation.is_given("model.heads");
  const std::string backbone = plan_backbone(
      situation, plan, is_reshaped ? std::vector<std::string>() : own_backbones(situation),
      "DINOv2's features tell an object's parts apart from the start.");
  if (backbone != "none") return {cost_of_network(size), {1e-3, 0.1, 0.05, 1}};
  if (!situation.is_given("optimizer.lr") && !situation.is_given("optimizer.name"))
    plan.set("optimizer.layer_decay", 1);
  return {cost_of_network(size), {3e-4, 1, 0.05, 1}};
}

Start plan_convolutions(const Situation& situation, const Plan& plan, const std::string& plugin) {
  const double cost = cost_of_network(plugin);
  if (situation.is_given("weights")) return {cost, kTunedRates};
  std::vector<std::string> choices = own_backbones(situation);
  // The weights of the older recipe score less on ImageNet, but adapt sooner.
  if (constexpr std::string_view kNewer = ".a1_in1k";
      !choices.empty() && choices[0].ends_with(kNewer)) {
    choices.insert(choices.begin(),
                   choices[0].substr(0, choices[0].size() - kNewer.size()) + ".tv_in1k");
  }
  const std::string backbone =
      plan_backbone(situation, plan, choices, "ImageNet's features give the best start.");
  if (backbone == "none") return {cost, kUntrainedRates};
  if (!situation.is_given("model.pretrained_layers")) {
    using Scopes = std::vector<std::string>;
    plan.set("train.freeze", plugin == "hrnet"
                                 ? Scopes{"conv1", "bn1", "conv2", "bn2", "layer1"}
                                 : Scopes{"preact.conv1", "preact.bn1", "preact.layer1"});
    plan.because("train.freeze", "The first layers suit any image, and leaving them saves time.");
  }
  return {cost, {1e-3, 0.2, 0.01, 1}};
}

}  // namespace

Start plan_start(const Situation& situation, const Plan& plan) {
  const std::string plugin = plan_plugin(situation, plan);
  return plugin == "vitpose" ? plan_transformer(situation, plan)
                             : plan_convolutions(situation, plan, plugin);
}

}  // namespace pose_planner
