#include "nnunet_plan.hpp"

#include <cmath>
#include <map>
#include <numeric>

#include "preparation.hpp"
#include "sizing.hpp"

namespace unet_planner {
namespace {

using common::Plan;
using common::Situation;

struct Preset {
  bool is_residual;
  std::array<double, 2> activations;  ///< What the reference batch may take, in 2D and in 3D.
  double most_share;                  ///< Of the dataset's voxels in a batch.
};

const Preset& preset_named(const std::string& name) {
  static const std::map<std::string, Preset> presets{
      {"nnunet", {false, {85e6, 560e6}, 0.05}},
      {"nnunet-resenc-m", {true, {135e6, 680e6}, 1}},
      {"nnunet-resenc-l", {true, {380e6, 2100e6}, 1}},
      {"nnunet-resenc-xl", {true, {560e6, 3600e6}, 1}}};
  return presets.at(name);
}

/// The rules for one number of axes.
class Sizing {
 public:
  Sizing(const Preset& preset, size_t axes, double labels)
      : preset_(preset),
        width_{32, axes == 2 ? 512 : 320, preset.is_residual},
        budget_(preset.activations[axes - 2]),
        reference_batch_(axes == 2 ? 12 : 2),
        labels_(labels) {}

  const Width& width() const { return width_; }

  Topology topology(const Lengths& spacing, const Lengths& shape) const {
    const auto axes = static_cast<double>(spacing.size());
    Lengths inverse;
    for (const double length : spacing) inverse.push_back(1 / length);
    const double scale = std::pow((axes == 3 ? 0x1p24 : 0x1p22) / product(inverse), 1 / axes);
    tk::Shape first;
    for (size_t i = 0; i < spacing.size(); ++i)
      first.push_back(
          static_cast<int64_t>(std::ceil(std::min(std::nearbyint(inverse[i] * scale), shape[i]))));
    Topology made = Topology::of(spacing, first, width_);
    while (made.activations(labels_) * (preset_.is_residual ? 1 : 2 / reference_batch_) > budget_) {
      size_t axis = 0;
      const auto share = [&](size_t i) { return static_cast<double>(made.patch[i]) / shape[i]; };
      for (size_t i = 1; i < shape.size(); ++i) axis = share(i) >= share(axis) ? i : axis;
      made = made.shortened(axis, spacing, width_);
    }
    return made;
  }

  int64_t batch(const Topology& made, double dataset_voxels) const {
    const double fitting = std::nearbyint(budget_ / made.activations(labels_) * reference_batch_);
    const double most = std::nearbyint(dataset_voxels * preset_.most_share / product(made.patch));
    return std::max<int64_t>(2, std::llround(std::min(fitting, most)));
  }

  /// Whether nnU-Net would also plan a 3d_lowres.
  bool has_coarser_stage(const Lengths& spacing, const Lengths& shape, Topology made) const {
    Lengths coarse = spacing;
    Lengths smaller = shape;
    while (product(made.patch) / product(smaller) < 0.25) {
      const double coarsest = std::ranges::max(coarse);
      const bool is_uneven = coarsest / std::ranges::min(coarse) > 2;
      Lengths whole(shape.size());
      for (size_t i = 0; i < shape.size(); ++i) {
        if (!is_uneven || coarsest / coarse[i] > 2) coarse[i] *= 1.03;
        smaller[i] = spacing[i] / coarse[i] * shape[i];
        whole[i] = std::nearbyint(smaller[i]);
      }
      made = topology(coarse, whole);
    }
    return product(shape) / product(smaller) >= 2;
  }

 private:
  Preset preset_;
  Width width_;
  double budget_;
  double reference_batch_;
  double labels_;
};

void plan_nnunet_augmentation(const Plan& plan, const tk::Shape& patch, int64_t batch,
                              bool takes_slices) {
  const bool is_flat = patch.size() == 2;
  const bool in_plane = !is_flat && std::ranges::max(patch) > 3 * patch[0];
  const bool is_oblong = is_flat && 2 * std::ranges::max(patch) > 3 * std::ranges::min(patch);
  const auto samples = static_cast<double>(batch);
  plan.set("transforms.patches.foreground", 1 - std::nearbyint(0.67 * samples) / samples);
  plan.set("transforms.patches.degrees", is_oblong ? 15 : is_flat || in_plane ? 180 : 30);
  plan.set("transforms.patches.rotation_chance", 0.2);
  plan.set("transforms.patches.zoom", std::vector{0.7, 1.4});
  plan.set("transforms.patches.zoom_chance", 0.2);
  plan.set("transforms.patches.shift", 0);
  plan.set("transforms.patches.in_plane", in_plane || takes_slices);
  plan.set("transforms.flip.horizontal", 0.5);
  plan.set("transforms.flip.vertical", 0.5);
  if (!is_flat) plan.set("transforms.flip.depth", 0.5);
  tk::Shape mirror_axes(patch.size());
  std::iota(mirror_axes.begin(), mirror_axes.end(), takes_slices ? 1 : 0);
  plan.set("eval.mirror_axes", mirror_axes);
  plan.because("transforms.flip", "nnU-Net mirrors every axis, whatever the labels.");
}

void plan_nnunet_length(const Situation& situation, const Plan& plan, int64_t batch) {
  constexpr int64_t kEpochs = 1000;
  const std::optional<double> budget = situation.budget();
  const int64_t epochs =
      budget ? std::clamp<int64_t>(std::llround(*budget / 60), 5, kEpochs) : kEpochs;
  plan.set("train.batch_size", batch);
  plan.set("train.epochs", epochs);
  plan.set("train.epoch_samples", 250 * batch);
  plan.because("train", "The batch fills nnU-Net's memory, and ",
               budget ? "the epochs are measured out to fit the budget."
                      : "the run has its length; --budget sets another.");
  plan.set("eval.every", std::max<int64_t>(epochs / 20, 2));
}

}  // namespace

void plan_like_nnunet(const Situation& situation, const Plan& plan, Fingerprint fingerprint) {
  if (situation.is_given("weights"))
    throw tk::BadInput("--weights keep their own plan; leave out --like");
  const bool is_masked = fingerprint.cropped_share() < kMaskedShare;
  fingerprint.crop();
  Lengths spacing = fingerprint.target_spacing();
  const bool is_volume = fingerprint.axes() == 3;
  if (is_volume) {
    std::vector<int64_t> order{0, 1, 2};
    const auto first = order.begin() + (std::ranges::max_element(spacing) - spacing.begin());
    if (fingerprint.median_shape(spacing)[0] > 1) std::rotate(order.begin(), first, first + 1);
    fingerprint.transpose(order);
    spacing = {spacing[order[0]], spacing[order[1]], spacing[order[2]]};
    plan.set("transforms.reorient.to", "file");
    plan.set("transforms.reorient.transpose", order);
    plan.because("transforms.reorient",
                 "nnU-Net keeps the files' axes, with the coarsest first, so new scans must be "
                 "stored as these are.");
    plan.set("transforms.resample.order", "cubic");
    if (fingerprint.has_geometry()) plan.set("transforms.resample.grid_spacing", spacing);
    plan.because("transforms.resample", "That is nnU-Net's target spacing.");
  }
  plan_intensity(situation, plan, is_masked);
  plan_cropping(plan);
  plan.switch_off("transforms.pad");

  const Lengths whole = fingerprint.median_shape(spacing);
  const bool takes_slices = is_volume && whole[0] == 1;
  const Lengths shape(whole.begin() + (takes_slices ? 1 : 0), whole.end());
  const Lengths lengths(spacing.end() - std::ssize(shape), spacing.end());
  const Sizing sizing(preset_named(situation.value("like").as<std::string>()), shape.size(),
                      label_count(situation));
  Topology topology = sizing.topology(lengths, shape);
  const int64_t batch =
      sizing.batch(topology, static_cast<double>(fingerprint.cases().size()) * product(whole));
  if (!has_given_stages(situation)) plan_stages(plan, topology);
  plan.because("model", "nnU-Net halves the patch until it is small.");
  if (situation.value("loss.batch_dice"))
    plan.set("loss.batch_dice",
             shape.size() == 2 || sizing.has_coarser_stage(lengths, shape, topology));
  plan_nnunet_augmentation(plan, topology.patch, batch, takes_slices);
  if (takes_slices) {
    plan.set("model.slices", true);
    topology.patch.insert(topology.patch.begin(), 1);
  }
  plan_patches(plan, topology, spacing);
  plan.because("transforms.patches", "The patch is the largest that nnU-Net's memory allows.");
  plan_nnunet_length(situation, plan, batch);
  common::plan_precision(situation, plan);
}

}  // namespace unet_planner
