#pragma once

#include <string>
#include <vector>

#include "common/boxes/coco_scoring.hpp"
#include "toolkit/sdk/node.hpp"

namespace common {

/// Appends the labels that a detector most firmly disagrees with to `doubts`, the likeliest first,
/// as toolkit/abi/review.h has them. It believes what scores above `threshold`.
void doubt_labels(const std::vector<coco::Instance>& truths,
                  const std::vector<coco::Instance>& detections, double threshold,
                  const std::vector<std::string>& names, const tk::NodeWriter& doubts);

}  // namespace common
