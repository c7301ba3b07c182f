// Moves a sample of two or three axes onto another grid. Each function updates "to_source" and
// "to_world", and refuses a sample with boxes or keypoints.
#pragma once

#include <functional>
#include <span>

#include "common/volumes/grid.hpp"

namespace common {

/// The sample's first image.
tk::Tensor image_of(const tk::Record& sample);

/// Replaces each dense field with what `change` makes of it, on a grid from which `to_former` leads
/// to the one that it had.
using ChangeField = std::function<tk::Tensor(const tk::Field& field)>;
void regrid(tk::Record& sample, const Matrix& to_former, const ChangeField& change);

void reorder(tk::Record& sample, const AxisOrder& order);

/// Zeros on both sides, one more after than before if need be, up to at least `least`.
void pad_to(tk::Record& sample, const Extent& least);

void crop(tk::Record& sample, const Extent& corner, const Extent& extent);

/// Moves the positions of row (y, z) of the new grid, before `to_former` is applied to them.
using Displace = std::function<void(int64_t y, int64_t z, std::span<Point> row)>;

/// Samples every dense field at the same places. Images are interpolated linearly, and repeat their
/// edges. Masks take the nearest voxel, and are marked as ignored beyond their edges.
void resample(tk::Record& sample, const Extent& extent, const Matrix& to_former,
              const Displace& displace = {});

}  // namespace common
