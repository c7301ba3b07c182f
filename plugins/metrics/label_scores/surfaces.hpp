#pragma once

#include <vector>

#include "common/volumes/grid.hpp"

namespace label_scores {

/// Voxels inside a box, row-major: 1 in the region and 0 outside it.
using Region = std::vector<uint8_t>;

struct SurfaceScores {
  double hd95;
  double surface_dice;
};

/// MONAI's definitions. A surface is the voxels with a face outside their region, and a distance is
/// between voxel centres. Neither region may be empty.
SurfaceScores compare_surfaces(const Region& a, const Region& b, const common::Extent& box,
                               int64_t axes, const common::Point& spacing, double tolerance);

}  // namespace label_scores
