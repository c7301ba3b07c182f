#include "topology.hpp"

#include "common/volumes/grid.hpp"

namespace unet_planner {
namespace {

/// The axes to halve next; none if the network is deep enough.
std::vector<size_t> axes_to_pool(const Lengths& spacing, const tk::Shape& sizes) {
  constexpr int64_t kLeastSide = 4;
  double finest = INFINITY;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] >= 2 * kLeastSide) finest = std::min(finest, spacing[i]);
  }
  std::vector<size_t> axes;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] >= 2 * kLeastSide && spacing[i] / finest < 2) axes.push_back(i);
  }
  if (axes.size() == 1 && sizes[axes[0]] < 3 * kLeastSide) axes.clear();
  return axes;
}

}  // namespace

Topology Topology::of(const Lengths& spacing, tk::Shape patch, const Width& width) {
  constexpr std::array<int64_t, 4> kResidualBlocks{1, 3, 4, 6};
  Lengths reached = spacing;
  tk::Shape sizes = patch;
  tk::Shape kernel(patch.size(), 1);
  tk::Shape stride(patch.size(), 1);
  std::vector<common::Stage> stages;
  for (int64_t features = width.first; true; features = std::min(2 * features, width.most)) {
    const std::vector<size_t> pooled = axes_to_pool(reached, sizes);
    for (size_t i = 0; i < kernel.size(); ++i) {
      if (pooled.empty() || reached[i] / std::ranges::min(reached) < 2) kernel[i] = 3;
    }
    stages.push_back(
        {.features = features,
         .kernel = kernel,
         .stride = stride,
         .blocks = width.is_residual ? kResidualBlocks[std::min<size_t>(stages.size(), 3)] : 2,
         .decoder_blocks = pooled.empty()      ? 0
                           : width.is_residual ? 1
                                               : 2});
    if (pooled.empty()) break;
    std::ranges::fill(stride, 1);
    for (const size_t i : pooled) {
      stride[i] = 2;
      reached[i] *= 2;
      sizes[i] = (sizes[i] + 1) / 2;
    }
  }
  const tk::Shape divisors = common::divisors_of(stages);
  for (size_t i = 0; i < patch.size(); ++i) patch[i] = common::round_up(patch[i], divisors[i]);
  return {patch, stages, width.is_residual};
}

Topology Topology::shortened(size_t axis, const Lengths& spacing, const Width& width) const {
  // The shorter side may need fewer strides, and so be reached by a smaller step.
  tk::Shape tried = patch;
  tried[axis] -= common::divisors_of(stages)[axis];
  tried[axis] = patch[axis] - common::divisors_of(of(spacing, tried, width).stages)[axis];
  return of(spacing, tried, width);
}

double Topology::activations(double labels) const {
  double voxels = product(patch);
  double numbers = labels * voxels;
  for (const common::Stage& stage : stages) {
    voxels /= product(stage.stride);
    const int64_t maps = (is_residual ? 2 * stage.blocks + 1 : stage.blocks) +
                         (stage.decoder_blocks > 0 ? stage.decoder_blocks + 1 : 0);
    numbers += static_cast<double>(maps * stage.features) * voxels;
  }
  return numbers;
}

double Topology::work(double channels, double labels) const {
  // What moving a number through memory costs, in multiplications.
  constexpr double kCostOfANumber = 150;
  double voxels = product(patch);
  double products = kCostOfANumber * activations(4 * labels);
  for (const common::Stage& stage : stages) {
    voxels /= product(stage.stride);
    const auto features = static_cast<double>(stage.features);
    const int64_t further = (is_residual ? 2 : 1) * stage.blocks - 1 +
                            (stage.decoder_blocks > 0 ? stage.decoder_blocks + 1 : 0);
    products += voxels * product(stage.kernel) * features *
                (channels + static_cast<double>(further) * features);
    channels = features;
  }
  // Each is two operations, and the way back takes twice as many as the way forth.
  return 6 * products / 1e9;
}

void plan_stages(const common::Plan& plan, const Topology& topology) {
  tk::Shape features;
  tk::Shape kernels;
  tk::Shape strides;
  for (const common::Stage& stage : topology.stages) {
    features.push_back(stage.features);
    kernels.insert(kernels.end(), stage.kernel.begin(), stage.kernel.end());
    strides.insert(strides.end(), stage.stride.begin(), stage.stride.end());
  }
  if (topology.is_residual) plan.set("model.encoder", "residual");
  plan.set("model.features", features);
  plan.set("model.kernels", kernels);
  plan.set("model.strides", strides);
}

}  // namespace unet_planner
