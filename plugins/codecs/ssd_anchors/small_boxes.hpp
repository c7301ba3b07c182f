#pragma once

#include <string>
#include <vector>

#include "anchors.hpp"

namespace ssd {

/// Warns, with an input size and scales to try, if one box in a hundred or more is so small that no
/// anchor can overlap it by more than `match_iou`. The boxes are in input pixels.
std::vector<std::string> advise_on_small_boxes(const std::vector<tk::Box>& boxes,
                                               const std::vector<Grid>& grids, tk::Size input,
                                               double match_iou);

}  // namespace ssd
