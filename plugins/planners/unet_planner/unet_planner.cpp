// docs/planning.md gives these rules in words.
#include <cmath>
#include <numeric>

#include "common/volumes/grid.hpp"
#include "nnunet_plan.hpp"
#include "preparation.hpp"
#include "sides.hpp"
#include "sizing.hpp"

namespace unet_planner {
namespace {

using common::Plan;
using common::Situation;

void plan_spacing(const Situation& situation, const Plan& plan, const Fingerprint& fingerprint,
                  const Sizes& sizes) {
  if (fingerprint.axes() == 2 || !fingerprint.has_geometry() || situation.is_given("weights") ||
      situation.is_given("transforms.resample.grid_spacing"))
    return;
  plan.set("transforms.resample.spacing", sizes.spacing);
  plan.set("transforms.resample.order", "cubic");
  plan.because("transforms.resample",
               sizes.is_coarsened
                   ? "That is coarser than the scans, so that a patch shows enough of them; a "
                     "longer --budget would allow a finer one."
                   : "That is the usual spacing of the scans, along the patient's axes.");
}

/// Classes that share voxels each get a sigmoid. Returns whether the network has those.
bool plan_overlaps(const Situation& situation, const Plan& plan, const Fingerprint& fingerprint) {
  constexpr double kMostSharedByAccident = 0.2;
  if (situation["description.regions"].as_or(false)) return true;
  if (situation.is_given("model.regions") || situation.is_given("weights")) return false;
  const size_t classes = situation["description.classes"].size();
  double overlapped = 0;
  double smallest = INFINITY;
  for (size_t k = 0; k < classes; ++k) {
    double voxels = 0;
    for (const Case& one : fingerprint.cases()) {
      voxels += one.structures[k].voxels;
      overlapped += one.structures[k].overlapped;
    }
    if (voxels > 0) smallest = std::min(smallest, voxels);
  }
  if (!(overlapped > kMostSharedByAccident * smallest)) return false;
  std::vector<int64_t> order(classes);
  std::iota(order.begin(), order.end(), 1);
  std::ranges::stable_sort(order, std::greater(),
                           [&](int64_t id) { return fingerprint.median_volume(id - 1); });
  plan.set("model.regions", true);
  plan.set("codec.paint_order", order);
  plan.because(
      "codec.paint_order",
      "The classes overlap, so each is predicted by itself. A label file shows the smallest.");
  return true;
}

/// Its sizes are multiples of one number, on every axis.
void plan_unet_pipe(const Situation& situation, const Plan& plan, Topology& topology) {
  int64_t depth = situation.value("model.depth").as<int64_t>();
  if (!situation.is_given("weights")) {
    while (!situation.is_given("model.depth") && depth > 1 &&
           std::ranges::min(topology.patch) < int64_t{4} << depth)
      --depth;
    plan.set("model.depth", depth);
    plan.set("model.norm", "instance");
    plan.because("model", "The depth suits the patch, and instance norm suits a small batch.");
  }
  for (int64_t& side : topology.patch) side = common::round_up(side, int64_t{2} << depth);
  topology.stages.assign(depth + 1, {.features = topology.stages[0].features,
                                     .kernel = tk::Shape(topology.patch.size(), 3),
                                     .stride = tk::Shape(topology.patch.size(), 2),
                                     .blocks = 2,
                                     .decoder_blocks = 2});
}

/// Small classes would otherwise spend their first few hundred steps on learning that they are
/// rare.
void plan_prior(const Plan& plan, const Fingerprint& fingerprint, const Sizes& sizes) {
  std::vector<double> volumes;
  for (size_t k = 0; k < fingerprint.cases()[0].structures.size(); ++k) {
    if (const double volume = fingerprint.median_volume(k); volume > 0) volumes.push_back(volume);
  }
  if (volumes.empty()) return;
  const double odds =
      product(sizes.topology.patch) * product(sizes.spacing) / percentile(volumes, 50);
  plan.set("model.background_logit", std::round(std::clamp(std::log(odds), 0.0, 8.0)));
}

void plan_warps(const Plan& plan, const Sizes& sizes) {
  const bool in_plane =
      std::ranges::max(sizes.spacing) > 3 * std::ranges::min(sizes.spacing) ||
      std::ranges::max(sizes.topology.patch) > 3 * std::ranges::min(sizes.topology.patch);
  plan.set("transforms.patches.millimetres", true);
  plan.set("transforms.patches.in_plane", in_plane);
  plan.set("transforms.patches.degrees", 15);
  plan.set("transforms.patches.rotation_chance", 0.3);
  plan.set("transforms.patches.zoom", std::vector{0.85, 1.15});
  plan.set("transforms.patches.zoom_chance", 0.3);
  plan.because("transforms.patches", sizes.limit, " Some are turned and zoomed, in millimetres.");
}

void plan_mirroring(const Situation& situation, const Plan& plan, const Fingerprint& fingerprint,
                    bool has_regions) {
  const auto classes = situation["description.classes"].list<std::string>();
  const Sides sides = Sides::of(classes, fingerprint);
  // Weights may have been trained along other axes than the patient's.
  const bool knows_sides =
      fingerprint.axes() == 2 ||
      (fingerprint.has_geometry() &&
       situation.value("transforms.reorient.to").as_or<std::string>("") == "LPS" &&
       situation.value("transforms.reorient.transpose").size() == 0);
  if (knows_sides && !sides.pairs.empty()) plan.set("transforms.flip.swap", sides.pairs);
  if (!knows_sides || !sides.one_sided.empty()) {
    plan.set("transforms.flip.horizontal", 0);
    plan.because("transforms.flip",
                 knows_sides ? "'" + sides.one_sided + "' keeps to one side"
                             : "No axis is known to run from left to right",
                 ", so nothing is mirrored.");
    return;
  }
  plan.set("transforms.flip.horizontal", 0.5);
  plan.because("transforms.flip",
               sides.pairs.empty()
                   ? "No class keeps to one side, so left and right are mirrored."
                   : "Left and right are mirrored, and their classes trade places.");
  if (situation.is_given("transforms.flip")) return;
  plan.set("eval.mirror_axes", std::vector{fingerprint.axes() - 1});
  if (sides.pairs.empty()) return;
  const int64_t first = has_regions ? 1 : 0;
  std::vector<int64_t> order(classes.size() + 1 - first);
  std::iota(order.begin(), order.end(), 0);
  for (size_t i = 0; i < sides.pairs.size(); i += 2)
    std::swap(order[sides.pairs[i] - first], order[sides.pairs[i + 1] - first]);
  plan.set("eval.mirror_order", order);
}

void plan_training(const Situation& situation, const Plan& plan, const Sizes& sizes, double work) {
  plan.set("train.batch_size", sizes.batch);
  plan.because("train.batch_size",
               "That keeps the machine busy, and a larger one would leave fewer steps.");
  plan.set("train.epoch_samples", 0);
  common::plan_precision(situation, plan);
  common::plan_optimizer(situation, plan,
                         {situation.is_given("weights") ? 1e-3 : 4e-3, 1, 0.05, 12}, sizes.batch);
  const auto windows_at = [&](double overlap) {
    double windows = 1;
    for (size_t i = 0; i < sizes.shape.size(); ++i) {
      const auto side = static_cast<double>(sizes.topology.patch[i]);
      windows *=
          std::ceil(std::max(sizes.shape[i] - side, 0.0) / std::max(side * (1 - overlap), 1.0)) + 1;
    }
    return windows;
  };
  constexpr double kFewWindows = 8;
  const bool is_quick = windows_at(0.5) <= kFewWindows || situation.is_given("eval.overlap");
  const double windows = windows_at(is_quick ? 0.5 : 0);
  if (!is_quick) {
    plan.set("eval.training_overlap", 0);
    plan.because("eval.training_overlap",
                 "That is quicker, and scores a little lower than toolkit-eval does.");
  }
  common::plan_length(situation, plan, work, windows);
}

void plan_our_way(const Situation& situation, const Plan& plan, Fingerprint fingerprint,
                  bool is_nnunet) {
  const bool is_masked =
      fingerprint.cropped_share() < kMaskedShare && !situation.is_given("weights");
  if (is_masked) fingerprint.crop();
  Sizes sizes = choose_sizes(situation, fingerprint);
  const double work =
      sizes.topology.work(situation["description.channels"].as_or(3.0), label_count(situation));
  plan_spacing(situation, plan, fingerprint, sizes);
  plan_intensity(situation, plan, is_masked);
  if (is_masked) plan_cropping(plan);
  if (!is_nnunet) plan_unet_pipe(situation, plan, sizes.topology);
  if (is_nnunet && !has_given_stages(situation)) {
    if (sizes.topology.stages.size() < 2)
      throw tk::BadInput("transforms.patches.size must have a side of 12 or more");
    plan_stages(plan, sizes.topology);
    plan_prior(plan, fingerprint, sizes);
    plan.because("model",
                 "Each stage halves the finest axes, until they are small. The classes start as "
                 "rare as they are.");
  }
  if (situation.value("loss.batch_dice") && product(sizes.topology.patch) < product(sizes.shape)) {
    plan.set("loss.batch_dice", true);
    plan.because("loss", "A patch often lacks a class, so Dice is taken over the batch.");
  }
  plan_patches(plan, sizes.topology, sizes.spacing);
  plan_warps(plan, sizes);
  plan_mirroring(situation, plan, fingerprint,
                 is_nnunet && plan_overlaps(situation, plan, fingerprint));
  plan_training(situation, plan, sizes, work);
}

struct UNetPlanner {
  static void plan(const tk::Node& node, const std::vector<tk::Record>& samples,
                   const tk::NodeWriter& writer) {
    const Situation situation(node);
    const bool imitates = static_cast<bool>(situation.value("like"));
    const Fingerprint fingerprint(
        samples, situation["description.classes"].size(),
        imitates ? Fingerprint::Axes::kFile : Fingerprint::Axes::kPatient);
    if (fingerprint.cases().empty()) return;
    const Plan plan(writer);
    const auto plugin = situation["plugin"].as_or<std::string>("nnunet");
    plan.choose_plugin(plugin);
    plan.because("plugin", fingerprint.axes() == 3 ? "The labels are masks of volumes."
                                                   : "The labels are masks of several classes.");
    if (!imitates) return plan_our_way(situation, plan, fingerprint, plugin == "nnunet");
    if (plugin != "nnunet") throw tk::BadInput("--like plans only the plugin nnunet");
    plan_like_nnunet(situation, plan, fingerprint);
  }
};

}  // namespace
}  // namespace unet_planner

TK_PLUGIN(tk::planner<unet_planner::UNetPlanner>("unet_planner"))
