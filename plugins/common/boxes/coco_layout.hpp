// Where COCO's annotation files and their images lie.
#pragma once

#include <string>
#include <vector>

#include "common/boxes/coco_file.hpp"

namespace common {

struct CocoSource {
  std::string split;
  fs::path annotations;
  std::vector<fs::path> image_folders;  ///< Where its images may be, the likeliest first.
};

/// The dataset's folder, given that or one of its annotation files.
fs::path coco_root(const fs::path& path);

/// The files annotations/<prefix>SPLIT.json, SPLIT/_annotations.coco.json, result.json and
/// annotations.json, "train" first.
std::vector<CocoSource> find_coco_sources(const fs::path& path, const std::string& prefix);

/// Each image's file, or where it should be, as `locate_files` finds them.
std::vector<fs::path> find_images(const CocoSource& source, const CocoFile& file);

}  // namespace common
