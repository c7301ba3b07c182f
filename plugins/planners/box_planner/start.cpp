#include "start.hpp"

#include <map>

#include "rfdetr.hpp"

namespace box_planner {
namespace {

using common::Plan;
using common::Rates;
using common::Situation;

/// For a detector all of which has been trained, for one whose backbone alone has, and for neither.
constexpr Rates kTuningRates{1e-4, 0.5, 1e-4, 0.1};
constexpr Rates kNewHeadRates{8e-4, 0.2, 0.01, 0.1};
constexpr Rates kScratchRates{8e-4, 1, 0.01, 0.1};
constexpr double kSamplesToTune = 3000;
constexpr double kSamplesToLearn = 20000;

double cost_of(const std::string& name) {
  const std::map<std::string, double> costs{{"nano", 150},
                                            {"small", 240},
                                            {"medium", 450},
                                            {"large", 700},
                                            {"xlarge", 1400},
                                            {"resnet18", 220},
                                            {"resnet34", 320},
                                            {"detr", 700},
                                            {"ssd_resnet34", 400},
                                            {"ssd_mobilenet_v2", 100},
                                            {"ssd_vgg16", 800},
                                            {"ssd_mobilenet_v1_fpn", 500},
                                            {"ssd_resnet50_fpn", 800}};
  return costs.contains(name) ? costs.at(name) : 550;
}

Start plan_ssd(const Situation& situation, const std::string& plugin) {
  const bool has_weights = situation.is_given("weights");
  const bool is_new = !has_weights && situation.value("backbone").as<std::string>() == "none";
  return {cost_of(plugin),
          {has_weights ? 3e-4 : 1.5e-3, is_new ? 1 : 0.2, 0.01, 10},
          has_weights ? kSamplesToTune : kSamplesToLearn};
}

Start plan_detr(const Situation& situation, const Plan& plan) {
  const std::string weights = "hf:facebook/detr-resnet-50";
  const bool is_open = !situation.is_given("weights") && !situation.is_given("backbone") &&
                       !situation.is_given("model");
  const bool tunes = situation.is_given("weights") || (is_open && situation.can_fetch(weights));
  if (is_open && tunes) {
    plan.set("weights", weights);
    plan.because("weights", "DETR learns slowly, so it starts from all that it learnt of COCO.");
  }
  return {cost_of("detr"),
          {tunes ? 5e-5 : 1e-4, 0.1, 1e-4, 0.1},
          tunes ? kSamplesToTune : kSamplesToLearn};
}

/// The trunk that the user's backbone is named for, or "".
std::string trunk_named_in(const std::string& backbone) {
  for (const char* trunk : {"resnet18", "resnet34", "resnet50", "resnet101", "res2net50"}) {
    if (backbone.find(trunk) != std::string::npos) return trunk;
  }
  return "";
}

/// A new encoder and decoder, as narrow as nano's, on the maps down to stride 8.
Start plan_dfine_on_trunk(const Situation& situation, const Plan& plan, const std::string& trunk) {
  plan.set("model.trunk", trunk);
  if (!situation.is_given("model.size")) {
    plan.set("model.points", tk::Shape{3, 6, 3});
    plan.set("model.branch_width", 32);
    plan.set("model.branch_blocks", 1);
  }
  // The weights of the older recipe score less on ImageNet, but adapt sooner.
  std::string weights = "hf:timm/" + trunk + ".tv_in1k";
  if (!situation.can_fetch(weights)) weights = "hf:timm/" + trunk + ".a1_in1k";
  const bool is_new = situation.is_given("backbone")
                          ? situation.value("backbone").as<std::string>() == "none"
                          : !situation.can_fetch(weights);
  if (trunk != "res2net50") plan.set("backbone", is_new ? "none" : weights);
  plan.because("backbone", is_new
                               ? "No weights can be had, so the run needs far more time and data."
                               : "Of what can be had, ImageNet's features give the best start.");
  if (!is_new && !situation.is_given("train.freeze") && trunk != "res2net50") {
    plan.set("train.freeze",
             std::vector<std::string>{"model.backbone.model.conv1", "model.backbone.model.bn1",
                                      "model.backbone.model.layer1"});
    plan.because("train.freeze", "The first layers suit any image, and leaving them saves time.");
  }
  return {cost_of(trunk), is_new ? kScratchRates : kNewHeadRates, kSamplesToLearn};
}

Start plan_dfine(const Situation& situation, const Plan& plan) {
  const std::string size = situation.is_given("model.size") || situation.is_given("weights")
                               ? situation["recipe.model.size"].as_or(
                                     situation["given.model.size"].as_or<std::string>("nano"))
                               : (situation.has_gpu() ? "small" : "nano");
  std::string trunk = situation["given.model.trunk"].as_or<std::string>("");
  if (situation.is_given("weights")) {
    trunk = situation.value("model.trunk").as_or(trunk);
    return {cost_of(trunk == "hgnet_v2" ? size : trunk), kTuningRates, kSamplesToTune};
  }
  const std::string backbone = situation["given.backbone"].as_or<std::string>("");
  if (trunk.empty()) trunk = trunk_named_in(backbone);
  const std::string weights = "hf:ustc-community/dfine-" + size + "-coco";
  const bool is_published = trunk.empty() || trunk == "hgnet_v2";
  if (is_published && backbone.empty() && situation.can_fetch(weights)) {
    plan.set("weights", weights);
    plan.because("weights", "D-FINE ", size, " suits this machine, and has learnt COCO's objects.");
    return {cost_of(size), kTuningRates, kSamplesToTune};
  }
  plan.set("loss.class_term", "matchability");
  plan.because("loss", "A new decoder learns sooner if its poor matches count in full.");
  if (trunk == "hgnet_v2" || (trunk.empty() && !backbone.empty() && backbone != "none"))
    return {cost_of(size), backbone == "none" ? kScratchRates : kNewHeadRates, kSamplesToLearn};
  if (trunk.empty()) trunk = situation.has_gpu() ? "resnet50" : "resnet18";
  return plan_dfine_on_trunk(situation, plan, trunk);
}

}  // namespace

Start plan_start(const Situation& situation, const Plan& plan, bool has_outlines) {
  const bool wants_resnet =
      situation.is_given("model.trunk") ||
      !trunk_named_in(situation["given.backbone"].as_or<std::string>("")).empty();
  const auto plugin =
      situation["plugin"].as_or<std::string>(has_outlines && !wants_resnet ? "rfdetr" : "dfine");
  plan.choose_plugin(plugin);
  plan.because("plugin", has_outlines && plugin == "rfdetr" ? "The labels outline each object."
                                                            : "The labels are boxes.");
  if (plugin == "rfdetr") return plan_rfdetr(situation, plan, has_outlines);
  if (plugin == "dfine") {
    Start start = plan_dfine(situation, plan);
    start.takes_queries = start.denoises = true;
    return start;
  }
  return plugin == "detr" ? plan_detr(situation, plan) : plan_ssd(situation, plugin);
}

}  // namespace box_planner
