// One joint's term of COCO's object keypoint similarity.
#pragma once

#include <cmath>

namespace common {

/// 1 for a joint in its place, falling to 0. The distance and the person's area are in square
/// pixels. As in pycocotools, an area of 0 counts as the machine's epsilon.
inline double joint_similarity(double squared_distance, double sigma, double area) {
  return std::exp(-squared_distance / (8 * sigma * sigma * (area + 0x1p-52)));
}

}  // namespace common
