#pragma once

#include <opencv2/core.hpp>

#include "toolkit/sdk/object_masks.hpp"

namespace object_files {

/// One polygon that covers the mask, to about half a pixel. Its further parts and its holes are
/// reached along lines that it goes out on and comes back on. Empty for an empty mask.
std::vector<cv::Point2d> polygon_of(const tk::ObjectMask& mask);

}  // namespace object_files
