#pragma once

#include <vector>

#include "toolkit/sdk.hpp"

namespace common {

/// 1 for each voxel where any channel is not 0, or that such voxels enclose. A picture is a single
/// slice, which encloses nothing.
std::vector<uint8_t> nonzero_mask(const tk::Tensor& image);

}  // namespace common
