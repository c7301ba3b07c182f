#pragma once

#include "common/plans/plan.hpp"

namespace box_planner {

/// What the training samples are like.
struct Survey {
  explicit Survey(const std::vector<tk::Record>& samples);

  /// Each object's, which is that of the square of its area, as a share of its image's.
  std::vector<double> sides;
  /// The side that is to be resolved: of the smallest tenth, or the median one of the smallest
  /// class.
  double small_side = 1;
  std::vector<double> counts;  ///< Of each image's objects.
  double pixels = 0;           ///< Of the median image.
  double aspect = 1;           ///< Its width over its height.
  /// The factor by which stretching to that shape distorts the images, but for the oddest tenth.
  double distortion = 1;
  bool has_outlines = false;  ///< Whether most objects have masks.
};

}  // namespace box_planner
