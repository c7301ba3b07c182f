// Where a YOLO dataset's files lie, and what its classes are called.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/files/files.hpp"

namespace yolo {

namespace fs = common::fs;

using Names = std::map<int64_t, std::string>;

/// What follows the box on each line.
struct Keypoints {
  int64_t joints = 0;
  int64_t each = 0;  ///< Numbers: x, y and perhaps a visibility.
  fs::path file{};   ///< The YAML file that says so.
};

struct Layout {
  /// Each split's folders of images, and files that list images.
  std::map<std::string, std::vector<fs::path>> splits;
  fs::path root;            ///< What a list's paths may start from.
  Names names{};            ///< Empty if no file gives them.
  fs::path names_file{};    ///< The one that does.
  int64_t class_count = 0;  ///< "nc"; 0 if it is not given.
  Keypoints keypoints{};
};

bool is_yaml(const fs::path& path);
/// Whether it is a text file other than a list of classes.
bool is_label_file(const fs::path& path);
Names read_class_list(const fs::path& file);

/// `path` is the dataset's folder, or its YAML file.
bool is_dataset(const fs::path& path);
Layout read_layout(const fs::path& path);

/// What stands for `path` under labels/: the same, with its last folder called "images" replaced.
/// None if it has no such folder, or there is no labels/ beside that.
std::optional<fs::path> under_labels(const fs::path& path);

}  // namespace yolo
