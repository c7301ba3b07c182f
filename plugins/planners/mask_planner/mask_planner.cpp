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

/// Returns whether the backbone starts from trained weights.
bool plan_backbone(const Situation& situation, const Plan& plan) {
  if (situation.is_given("weights")) return true;
  if (situation.is_given("backbone"))
    return situation.value("backbone").as<std::string>() != "none";
  if (situation.is_given("model.trunk")) return true;
  const std::string weights = "hf:timm/resnet50.a1_in1k";
  const bool is_trained = situation.can_fetch(weights);
  plan.set("model.trunk", "resnet50");
  plan.because("model.trunk", "It is quicker than the published Res2Net.");
  plan.set("backbone", is_trained ? weights : "none");
  plan.because("backbone", is_trained
                               ? "ImageNet's features give the best start."
                               : "No weights can be had, so the run needs far more time and data.");
  return is_trained;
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
  plan.set("transforms.rotate.degrees", 45);
  for (const char* change : {"brightness", "contrast", "saturation"})
    plan.set(std::string("transforms.color.") + change, 0.2);
  plan.because("transforms", "An outline stays true when it is mirrored, turned or lit otherwise.");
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
    const bool is_trained = plan_backbone(situation, plan);
    if (is_trained) {
      plan.set("train.freeze", std::vector<std::string>{"resnet.conv1", "resnet.layer1"});
      plan.because("train.freeze", "The first layers suit any image, and leaving them saves time.");
    }
    const tk::Size input = plan_input(situation, plan, sizes);
    // Three of the four maps end in batch norm, whose scale and shift need a high rate.
    const double rate = situation.is_given("weights") ? 5e-4 : 2e-3;
    plan_precision(situation, plan);
    plan_optimizer(situation, plan, {rate, is_trained ? 0.15 : 1, 0.01, 10},
                   plan_batch(situation, plan, input));
    plan_length(situation, plan, kCost * static_cast<double>(input.height * input.width) / 1e6);
    plan_augmentation(plan);
  }
};

}  // namespace

TK_PLUGIN(tk::planner<MaskPlanner>("mask_planner"))
