// Whether a network's poses are those of people, whom a pretrained detector can find.
#pragma once

#include <algorithm>

#include "common/files/names.hpp"
#include "common/poses/joint_names.hpp"
#include "toolkit/sdk/node.hpp"

namespace common {

inline bool names_people(const std::string& class_name) {
  const std::string name = folded(class_name);
  return std::ranges::any_of(
      std::array{"person", "persons", "people", "human", "humans", "pedestrian"},
      [&](const char* word) { return name == word; });
}

/// Neither the class nor the joints can tell alone: monkeys are labelled with a person's joints,
/// and hands, or joints without a category, under the class "person".
inline bool is_of_people(const tk::Node& description) {
  const auto classes = description["classes"].list<std::string>();
  const JointOrder found =
      find_joints({"left_shoulder", "right_shoulder", "left_elbow", "right_elbow"},
                  description["skeleton"]["names"].list<std::string>());
  return classes.size() == 1 && names_people(classes[0]) && std::ranges::count(found, -1) == 0;
}

}  // namespace common
