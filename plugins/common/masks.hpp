// Files of binary masks, and folders of images that are paired by file stem.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/files.hpp"
#include "toolkit/sdk/node.hpp"
#include "toolkit/sdk/record.hpp"

namespace common {

/// The images in a folder, by file stem. Throws if two have one stem.
std::map<std::string, fs::path> images_by_stem(const fs::path& folder);

/// The child of `folder` that is called `name` or its plural, in any letter case.
std::optional<fs::path> child_folder(const fs::path& folder, const std::string& name);

/// The image in a file, as [3, height, width].
tk::Tensor read_image(const fs::path& path);

/// A mask file as uint8 [1, height, width] of 0 and 1. With a `threshold`, the foreground is where
/// the brightest channel is above it. Without, the file's colours decide, as docs/datasets.md
/// tells, and a file that may hold several classes is refused.
tk::Tensor read_binary_mask(const fs::path& path, std::optional<int> threshold);

/// A component's option "threshold".
inline std::optional<int> mask_threshold(const tk::Node& options) {
  return options["threshold"] ? std::optional(options["threshold"].as<int>()) : std::nullopt;
}

}  // namespace common
