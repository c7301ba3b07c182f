// A record's keypoints and the fields beside them, as plain structs.
#pragma once

#include <string>
#include <vector>

#include "toolkit/sdk/geometry.hpp"
#include "toolkit/sdk/record.hpp"

namespace common {

/// As in COCO's files, whole numbers are pixel centres. In a record they are pixel corners, so
/// joints move by half a pixel on their way in and out.
struct Joint {
  double x = 0;
  double y = 0;
  double weight = 0;  ///< In a truth, 0 if it is not labelled; in a prediction, its score.
};
using Joints = std::vector<Joint>;

struct Pose {
  Joints joints;
  tk::Box box{};
  double score = 0;
  double area = 0;  ///< A truth's own, or a prediction's crop's.
  bool crowd = false;
};

/// `prefix` followed by "keypoints", "boxes", "scores", "areas" and "crowd". A record without the
/// first has no poses, and the others are optional.
std::vector<Pose> read_poses(const tk::Record& record, const std::string& prefix = "");

/// Under a prefix, the fields are plain, and no transform touches them.
void write_poses(tk::Record& record, const std::vector<Pose>& poses, int64_t joints,
                 const std::string& prefix = "");

/// A dataset's sample: `usable` people to crop, and all `truths` to score against.
void write_pose_sample(tk::Record& sample, const std::vector<Pose>& usable,
                       const std::vector<Pose>& truths, int64_t joints);

tk::Box extent_of(const Joints& joints);

}  // namespace common
