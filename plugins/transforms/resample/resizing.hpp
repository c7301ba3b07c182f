// From one extent to another with the same bounds, as nnU-Net does it. Along `nearest_axis`, if
// there is one, the nearest slices are taken.
#pragma once

#include <optional>

#include "common/volumes/grid.hpp"

namespace resizing {

/// The coarsest axis of `from`, or else of `to`, if that spacing has one that is over three times
/// its finest.
std::optional<size_t> thick_axis(const common::Point& from, const common::Point& to);

/// By interpolating cubic B-splines, within the former range of values.
tk::Tensor resize_image(const tk::Tensor& image, const common::Extent& extent,
                        std::optional<size_t> nearest_axis);

/// Each voxel gets the class with the most weight in a linear interpolation.
tk::Tensor resize_classes(const tk::Tensor& mask, const common::Extent& extent,
                          std::optional<size_t> nearest_axis);

}  // namespace resizing
