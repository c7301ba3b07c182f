#pragma once

#include "common/plans/plan.hpp"

namespace pose_planner {

/// What the training objects are like.
struct Survey {
  explicit Survey(const std::vector<tk::Record>& samples);

  std::vector<tk::Box> boxes;  ///< Of the objects that have a labelled joint.
  double aspect = 1;           ///< The median box's width over its height.
  /// Whether nearly every image is one object, which fills most of it.
  bool is_cropped = false;
  /// Whether the objects lie at any angle, as they do when seen from above.
  bool is_turned = false;
};

}  // namespace pose_planner
