// Files of binary masks.
#pragma once

#include <optional>
#include <set>

#include "common/files/files.hpp"
#include "toolkit/sdk/node.hpp"
#include "toolkit/sdk/tensor.hpp"

namespace common {

inline constexpr const char* kThresholdRemedy =
    "or set the option threshold=N to take all that is brighter than N";

/// Whether the file's format changes its values.
bool is_lossy(const fs::path& path);

/// None if the file may hold several classes. Otherwise the colour of its foreground as 0xRRGGBB,
/// if it has a foreground and that has a single colour.
std::optional<std::set<int>> binary_foreground(const fs::path& path);

/// The image in a file, as its reader gives it.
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
