// Where a YOLO dataset's files lie, and what its classes are called.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/files.hpp"

namespace yolo {

namespace fs = common::fs;

struct Layout {
  /// Each split's folders of images, and files that list images.
  std::map<std::string, std::vector<fs::path>> splits;
  fs::path root;                           ///< What a list's paths may start from.
  std::map<int64_t, std::string> names{};  ///< Empty if no file gives them.
  int64_t class_count = 0;                 ///< "nc"; 0 if it is not given.
  size_t keypoint_numbers = 0;             ///< How many follow the box on each line.
};

/// `path` is the dataset's folder, or its YAML file.
bool is_dataset(const fs::path& path);
Layout read_layout(const fs::path& path);

/// What stands for `path` under labels/: the same, with its last folder called "images" replaced.
/// None if it has no such folder, or there is no labels/ beside that.
std::optional<fs::path> under_labels(const fs::path& path);

}  // namespace yolo
