// The codec's two ways to find joints, by operations alone. Each takes maps [B, J, h, w], and gives
// [B, J, 3]: x and y in cells, and the score.
#pragma once

#include "common/poses/joint_maps.hpp"

namespace heatmaps {

/// Each peak, moved a quarter of a cell towards its higher neighbours.
tk::Tensor refined_peak_cells(const tk::Tensor& maps);
tk::Tensor expected_cells(const tk::Tensor& maps, common::MapNorm norm);

}  // namespace heatmaps
