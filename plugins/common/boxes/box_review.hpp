#pragma once

#include <string>
#include <vector>

#include "common/boxes/coco_scoring.hpp"
#include "toolkit/sdk/node.hpp"

namespace common {

/// Writes precision-recall curves, the score threshold with the best F1, and at that threshold the
/// confusion matrix, each class's figures and the doubtful labels, as toolkit/abi/review.h has
/// them. A match needs an overlap of 0.5.
void review_boxes(const std::vector<coco::Instance>& truths, std::vector<coco::Instance> detections,
                  const std::vector<std::string>& names, const tk::NodeWriter& findings);

}  // namespace common
