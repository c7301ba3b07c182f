#pragma once

#include <optional>
#include <string>

#include "common/boxes/coco_scoring.hpp"
#include "common/poses/poses.hpp"
#include "common/poses/skeleton.hpp"

coco::Instance to_instance(const common::Pose& pose, int64_t image, bool is_truth);

/// Scores a file of results against an annotation file, by the joints that have sigmas. Without a
/// skeleton, those are a built-in one's.
coco::Figures score_pose_files(const std::string& truth_path, const std::string& results_path,
                               const std::optional<common::Skeleton>& given);
