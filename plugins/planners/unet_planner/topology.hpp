// nnU-Net's rules for the network that suits a patch, and for what it costs.
#pragma once

#include "common/plans/plan.hpp"
#include "common/volumes/unet_stages.hpp"
#include "fingerprint.hpp"

namespace unet_planner {

struct Width {
  int64_t first;  ///< Each further stage has twice as many features,
  int64_t most;   ///< up to this.
  bool is_residual = false;
};

struct Topology {
  tk::Shape patch;  ///< A multiple of the strides.
  std::vector<common::Stage> stages;
  bool is_residual = false;

  /// Halves the finest axes until they are small.
  static Topology of(const Lengths& spacing, tk::Shape patch, const Width& width);

  /// With one side shorter by as little as the strides allow.
  Topology shortened(size_t axis, const Lengths& spacing, const Width& width) const;

  /// The numbers that training keeps for one patch.
  double activations(double labels) const;
  /// The GFLOP of a training step on one patch.
  double work(double channels, double labels) const;
};

/// Sets the options of the model nnunet.
void plan_stages(const common::Plan& plan, const Topology& topology);

}  // namespace unet_planner
