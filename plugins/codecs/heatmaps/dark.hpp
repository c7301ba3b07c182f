#pragma once

#include "toolkit/sdk.hpp"

namespace heatmaps {

/// Zhang et al., "Distribution-Aware Coordinate Representation for Human Pose Estimation" (CVPR
/// 2020), with the constants of transformers. For maps [B, J, h, w] and a cell `x`, `y` [B, J, 1]
/// of each, gives [B, J, 2]: one step of Newton's method towards the top of the blurred map's
/// logarithm. Where that is so flat that the step would be longer than the map, it is 0.
tk::Tensor dark_shifts(const tk::Tensor& maps, const tk::Tensor& x, const tk::Tensor& y);

}  // namespace heatmaps
