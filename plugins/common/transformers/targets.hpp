// The objects that a detection transformer is to find, as the codec query_boxes encodes them.
#pragma once

#include <vector>

#include "toolkit/sdk/geometry.hpp"

namespace common {

/// Centre x, centre y, width and height, as shares of the input.
using CenterBox = std::array<double, 4>;

/// A negative side counts as none.
inline tk::Box corners_of(const CenterBox& box) {
  return tk::Box::centered(box[0], box[1], std::max(box[2], 0.0), std::max(box[3], 0.0));
}

inline CenterBox center_box_at(std::span<const float> values, int64_t row) {
  return {values[4 * row], values[4 * row + 1], values[4 * row + 2], values[4 * row + 3]};
}

struct Target {
  CenterBox box;
  int64_t label;
};

/// For each image of the batch.
inline std::vector<std::vector<Target>> read_targets(const tk::Record& batch) {
  const auto boxes = batch["target_boxes"].values<float>();
  const auto labels = batch["target_labels"].values<int64_t>();
  std::vector<std::vector<Target>> images;
  int64_t row = 0;
  for (const int64_t count : batch["target_labels.counts"].values<int64_t>()) {
    std::vector<Target>& targets = images.emplace_back();
    for (; std::ssize(targets) < count; ++row)
      targets.push_back({center_box_at(boxes, row), labels[row]});
  }
  return images;
}

inline int64_t most_targets(const std::vector<std::vector<Target>>& images) {
  return std::ssize(*std::ranges::max_element(images, {}, &std::vector<Target>::size));
}

}  // namespace common
