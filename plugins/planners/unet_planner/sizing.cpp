#include "sizing.hpp"

#include <cmath>

#include "common/volumes/grid.hpp"
#include "preparation.hpp"

namespace unet_planner {
namespace {

using common::Situation;

/// How many patches a run must see before larger ones, or more features, are worth more than that.
constexpr double kPatchesNeeded = 10'000;
/// The least and the most that a patch may be cut to, in 2D and in 3D.
constexpr std::array<double, 2> kLeastVoxels{128 * 128, 48 * 48 * 48};
constexpr std::array<double, 2> kMostVoxels{1024 * 1024, 192 * 192 * 192};
/// More features come only once the patch holds this much, or a whole case.
constexpr std::array<double, 2> kEnoughVoxels{384 * 384, 112 * 112 * 112};
/// Of each number that the way back needs, with its gradient and the copies that norms make.
constexpr double kBytesOfANumber = 14;
/// A patch that holds less of a case lacks context.
constexpr double kLeastShareOfCase = 1.0 / 8;
/// Coarser voxels would blur the smallest class.
constexpr double kLeastVoxelsOfClass = 2000;

class Limits {
 public:
  explicit Limits(const Situation& situation)
      : channels_(situation["description.channels"].as_or(3.0)),
        labels_(label_count(situation)),
        work_(common::affordable_work(situation)),
        // 16 bits halve what a GPU needs.
        numbers_(situation["machine.memory"].as<double>() * (situation.has_gpu() ? 1.5 : 0.5) /
                 kBytesOfANumber) {}

  /// How many patches fit the memory at once, and how many the time allows in all.
  double at_once(const Topology& topology) const {
    return numbers_ / topology.activations(4 * labels_);
  }
  double in_all(const Topology& topology) const {
    return work_ / topology.work(channels_, labels_);
  }

 private:
  double channels_;
  double labels_;
  double work_;
  double numbers_;
};

/// The largest that the limits allow, as long in millimetres on one axis as on another.
Topology largest_patch(Sizes& sizes, const Width& width, const Limits& limits) {
  const size_t kind = sizes.shape.size() - 2;
  tk::Shape whole;
  for (const double size : sizes.shape)
    whole.push_back(std::min<int64_t>(std::llround(std::ceil(size)), 2048));
  // Two stages need an axis that can be halved.
  *std::ranges::max_element(whole) = std::max<int64_t>(std::ranges::max(whole), 12);
  Topology made = Topology::of(sizes.spacing, whole, width);
  sizes.limit = "It holds a whole case of the usual size.";
  while (true) {
    if (product(made.patch) > kMostVoxels[kind]) {
      sizes.limit = "A larger patch would add little.";
    } else if (limits.at_once(made) < 2 && std::ranges::max(made.patch) > 16) {
      sizes.limit = "A larger patch would not fit the memory.";
    } else if (limits.in_all(made) < kPatchesNeeded && product(made.patch) > kLeastVoxels[kind]) {
      sizes.limit = "A longer --budget would allow a larger patch.";
    } else {
      return made;
    }
    size_t axis = std::ranges::max_element(made.patch) - made.patch.begin();
    const auto length = [&](size_t i) {
      return static_cast<double>(made.patch[i]) * sizes.spacing[i];
    };
    for (size_t i = 0; i < whole.size(); ++i)
      axis = made.patch[i] > 16 && length(i) > length(axis) ? i : axis;
    made = made.shortened(axis, sizes.spacing, width);
  }
}

void choose_topology(Sizes& sizes, const Situation& situation, const Limits& limits) {
  const size_t axes = sizes.shape.size();
  const Width narrow{16, 256};
  const Width wide{32, axes == 2 ? 512 : 320};
  tk::Shape patch = situation.value("transforms.patches.size").list<int64_t>();
  if ((situation.is_given("transforms.patches.size") || situation.is_given("weights")) &&
      !patch.empty()) {
    patch.resize(axes, patch[0]);
    for (size_t i = 0; i < axes; ++i)
      patch[i] = patch[i] > 0 ? patch[i] : std::llround(sizes.shape[i]);
    sizes.topology = Topology::of(sizes.spacing, patch, wide);
    if (limits.in_all(sizes.topology) < kPatchesNeeded)
      sizes.topology = Topology::of(sizes.spacing, patch, narrow);
    sizes.limit = "The size was given.";
    return;
  }
  sizes.topology = largest_patch(sizes, wide, limits);
  if (limits.in_all(sizes.topology) < kPatchesNeeded ||
      product(sizes.topology.patch) < std::min(kEnoughVoxels[axes - 2], product(sizes.shape)))
    sizes.topology = largest_patch(sizes, narrow, limits);
}

/// Empty unless the user or their weights have settled it.
Lengths given_spacing(const Situation& situation, const Lengths& usual) {
  for (const char* key : {"transforms.resample.spacing", "transforms.resample.grid_spacing"}) {
    Lengths spacing = situation.value(key).list<double>();
    if (spacing.empty()) continue;
    spacing.resize(usual.size(), spacing[0]);
    for (size_t i = 0; i < usual.size(); ++i) spacing[i] = spacing[i] > 0 ? spacing[i] : usual[i];
    return spacing;
  }
  return situation.is_given("weights") ? usual : Lengths();
}

/// To three digits.
void coarsen(Lengths& spacing) {
  const double finest = std::ranges::min(spacing) * 1.1;
  const double unit = std::pow(10, 2 - std::floor(std::log10(finest)));
  for (double& length : spacing) length = std::max(length, std::round(finest * unit) / unit);
}

double smallest_volume(const Fingerprint& fingerprint) {
  double smallest = product(fingerprint.cases()[0].shape) * product(fingerprint.cases()[0].spacing);
  for (size_t k = 0; k < fingerprint.cases()[0].structures.size(); ++k) {
    if (const double volume = fingerprint.median_volume(k); volume > 0)
      smallest = std::min(smallest, volume);
  }
  return smallest;
}

int64_t choose_batch(const Situation& situation, const Topology& topology, const Limits& limits) {
  if (situation.is_given("train.batch_size"))
    return situation.value("train.batch_size").as<int64_t>();
  const double busy = (situation.has_gpu() ? 0x1p21 : 0x1p17) / product(topology.patch);
  const double most = std::min({busy, limits.at_once(topology), situation.has_gpu() ? 16.0 : 8.0});
  return std::max<int64_t>(2, static_cast<int64_t>(most));
}

}  // namespace

bool has_given_stages(const Situation& situation) {
  return std::ranges::any_of(
      std::array{"weights", "model.features", "model.strides", "model.kernels", "model.blocks",
                 "model.decoder_blocks", "model.slices"},
      [&](const char* key) { return situation.is_given(key); });
}

Sizes choose_sizes(const Situation& situation, const Fingerprint& fingerprint) {
  const Limits limits(situation);
  const Lengths usual = fingerprint.target_spacing();
  const Lengths given = given_spacing(situation, usual);
  const bool may_coarsen = given.empty() && fingerprint.axes() == 3 && fingerprint.has_geometry() &&
                           situation.value("transforms.resample");
  const double smallest = smallest_volume(fingerprint);
  Sizes sizes{.spacing = given.empty() ? usual : given, .shape = {}, .topology = {}};
  for (Lengths next = sizes.spacing; true; sizes.is_coarsened = true) {
    sizes.shape = fingerprint.median_shape(sizes.spacing = next);
    choose_topology(sizes, situation, limits);
    coarsen(next);
    if (!may_coarsen || product(sizes.topology.patch) >= kLeastShareOfCase * product(sizes.shape) ||
        smallest / product(next) < kLeastVoxelsOfClass)
      break;
  }
  sizes.topology.is_residual =
      situation.value("model.encoder").as_or<std::string>("") == "residual";
  if (situation.value("model.features") && has_given_stages(situation)) {
    const bool takes_slices =
        situation.value("model.slices").as_or(false) && fingerprint.axes() == 3;
    Topology& topology = sizes.topology;
    topology.stages =
        common::stages_of(situation.value("model"), takes_slices ? 2 : std::ssize(usual));
    const tk::Shape divisors = common::divisors_of(topology.stages);
    if (takes_slices) topology.patch[0] = 1;
    for (size_t i = 1; i <= divisors.size(); ++i) {
      int64_t& side = topology.patch[usual.size() - i];
      side = common::round_up(side, divisors[divisors.size() - i]);
    }
  }
  sizes.batch = choose_batch(situation, sizes.topology, limits);
  return sizes;
}

}  // namespace unet_planner
