// docs/planning.md gives these rules in words.
#include "common/plans/plan.hpp"

namespace {

using common::Plan;
using common::Situation;

/// The GFLOP of training on a million pixels.
constexpr double kCost = 560;
/// How many samples a run must see before larger inputs are worth more than further samples.
constexpr double kSamplesNeeded = 12000;
constexpr double kLeastSide = 192;
constexpr double kPublishedSide = 352;

/// Returns the backbone's weights: "none", or "" if they come with the model's.
std::string plan_backbone(const Situation& situation, const Plan& plan) {
  if (situation.is_given("weights")) return "";
  if (situation.is_given("backbone")) return situation.value("backbone").as<std::string>();
  if (situation.is_given("model.trunk")) return "";
  std::string weights = "hf:timm/resnet50.tv_in1k";
  if (!situation.can_fetch(weights)) weights = "hf:timm/resnet50.a1_in1k";
  if (!situation.can_fetch(weights)) weights = "none";
  const bool is_trained = weights != "none";
  plan.set("model.trunk", "resnet50");
  plan.because("model.trunk", "It is quicker than the published Res2Net.");
  plan.set("backbone", weights);
  plan.because("backbone", is_trained
                               ? "ImageNet's features give the best start."
                               : "No weights can be had, so the run needs far more time and data.");
  return weights;
}

/// The backbone's rate as a share of the rest's.
double backbone_factor(const std::string& weights) {
  if (weights == "none") return 1;
  // torchvision's weights are a tenth of the size of a1_in1k's, so Adam's steps move them further.
  return weights.find(".tv_in1k") != std::string::npos ? 0.04 : 0.15;
}

tk::Size plan_input(const Situation& situation, const Plan& plan,
                    const std::vector<tk::Size>& sizes) {
  if (situation.is_given("input_size") || situation.is_given("weights"))
    return tk::parse_size(situation.value("input_size"), "input_size");
  std::vector<double> areas;
  std::vector<double> aspects;
  for (const auto& [height, width] : sizes) {
    areas.push_back(static_cast<double>(height * width));
    aspects.push_back(static_cast<double>(width) / static_cast<double>(height));
  }
  const double own = std::sqrt(common::quantile(areas, 0.5));
  const double affordable =
      std::max(std::sqrt(common::affordable_pixels(situation, kCost, kSamplesNeeded)), kLeastSide);
  const double side = std::min({kPublishedSide, own, affordable});
  const tk::Size size = common::size_of_area(side * side, common::quantile(aspects, 0.5));
  plan.set("input_size", tk::Shape{size.height, size.width});
  plan.because("input_size", side == own          ? "The images are no larger."
                             : side == affordable ? "A longer --budget would allow more."
                                                  : "That is about the size PraNet was made for.");
  return size;
}

void plan_augmentation(const Plan& plan) {
  plan.set("transforms.flip.horizontal", 0.5);
  plan.set("transforms.flip.vertical", 0.5);
  plan.set("transforms.rotate.degrees", 180);
  plan.set("transforms.rotate.zoom", 1.5);
  plan.set("transforms.rotate.shift", 0.15);
  plan.set("transforms.rotate.chance", 0.8);
  for (const char* change : {"brightness", "contrast", "saturation"})
    plan.set(std::string("transforms.color.") + change, 0.3);
  plan.because("transforms",
               "An outline stays true when it is mirrored, turned, scaled or lit otherwise.");
  plan.set("train.scales", std::vector{1.0});
  plan.because("train.scales", "The published three scales take three times as long.");
}

struct MaskPlanner {
  static void plan(const tk::Node& node, const std::vector<tk::Record>& samples,
                   const tk::NodeWriter& writer) {
    const Situation situation(node);
    const std::vector<tk::Size> sizes = common::image_sizes(samples);
    if (sizes.empty() || !samples.front().has("mask.shape") ||
        situation["description.classes"].size() > 1)
      return;
    const Plan plan(writer);
    plan.choose_plugin("pranet");
    plan.because("plugin", "The labels are masks of one class.");
    const std::string backbone = plan_backbone(situation, plan);
    if (backbone != "none") {
      plan.set("train.freeze", std::vector<std::string>{"resnet.conv1", "resnet.layer1"});
      plan.because("train.freeze", "The first layers suit any image, and leaving them saves time.");
    }
    const tk::Size input = plan_input(situation, plan, sizes);
    // Three of the four maps end in batch norm, whose scale and shift need a high rate.
    const double rate = situation.is_given("weights") ? 5e-4 : 2e-3;
    plan_precision(situation, plan);
    plan_optimizer(situation, plan, {rate, backbone_factor(backbone), 0.01, 10},
                   plan_batch(situation, plan, input));
    plan_length(situation, plan, kCost * static_cast<double>(input.height * input.width) / 1e6);
    plan_augmentation(plan);
  }
};

}  // namespace

TK_PLUGIN(tk::planner<MaskPlanner>("mask_planner"))
