// What our own plan and nnU-Net's have in common.
#pragma once

#include "topology.hpp"

namespace unet_planner {

/// Below this share of a scan, the rest is a margin of zeros, which is left out of its statistics.
inline constexpr double kMaskedShare = 0.75;

/// Plans each channel's normalisation. With `is_masked`, z-scores leave out the margin of zeros.
void plan_intensity(const common::Situation& situation, const common::Plan& plan, bool is_masked);

/// The order that nnU-Net has: cropping, normalising, and then resampling.
void plan_cropping(const common::Plan& plan);

/// Plans the crops and the changes of intensity, but not how much is warped, and the windows.
void plan_patches(const common::Plan& plan, const Topology& topology, const Lengths& spacing);

/// The outputs of the network, counting an ignore label too.
double label_count(const common::Situation& situation);

}  // namespace unet_planner
