// Two ways to deal with several poses of one person. Each pose's score is its detector's on the way
// in, and its whole score on the way out.
#pragma once

#include <vector>

#include "common/poses/poses.hpp"

namespace heatmaps {

/// The detector's score, plus the joints' mean score, plus 1.25 times their best.
double person_score(const common::Pose& pose);

std::vector<common::Pose> oks_nms(std::vector<common::Pose> poses,
                                  const std::vector<double>& sigmas);

/// Fang et al., "RMPE: Regional Multi-person Pose Estimation", with AlphaPose's constants.
std::vector<common::Pose> parametric_nms(std::vector<common::Pose> poses);

}  // namespace heatmaps
