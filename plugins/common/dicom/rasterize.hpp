// From a structure to the voxels of a grid.
#pragma once

#include "common/dicom/structures.hpp"

namespace common::dicom {

struct Grid {
  Matrix to_world;
  Extent extent{};
};

struct Raster {
  /// Voxels by their places in a tensor. Runs may overlap.
  struct Run {
    int64_t first;
    int64_t stride;
    int64_t count;
  };

  std::vector<Run> runs;
  int64_t voxels = 0;         ///< In all runs.
  bool is_cut_off = false;    ///< A part of the structure lies beyond the grid.
  bool skips_slices = false;  ///< It is on several slices, but on no two neighbours.
};

/// A voxel is inside if its centre is within an odd number of the slice's contours, or on one.
/// The slices may lie across any axis of the grid. Throws if a contour or frame is on none of them,
/// or if a frame's pixels are not the grid's voxels. `file` is for errors.
Raster rasterize(const Structure& structure, const Grid& grid, const fs::path& file);

}  // namespace common::dicom
