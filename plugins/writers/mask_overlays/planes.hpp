#pragma once

#include <string>
#include <vector>

#include <opencv2/core.hpp>

#include "toolkit/sdk/record.hpp"

namespace overlays {

/// The axial, coronal and sagittal planes with the most labelled voxels, to scale and as
/// radiologists view them. `truth` may be empty. The greys span `window`, or without one the
/// planes' own values.
cv::Mat three_planes(const tk::Record& source, const tk::Tensor& labels, const tk::Tensor& truth,
                     const std::vector<std::string>& classes, std::vector<double> window);

}  // namespace overlays
