#pragma once

#include <optional>
#include <vector>

#include "common/masks/labels.hpp"

namespace common {

/// What is known of some label files before they are looked at.
struct MaskHints {
  std::optional<int> threshold;
  std::optional<int64_t> ignore;
  std::vector<std::string> classes;
  std::optional<Labels> remembered;
  bool segment_names;

  /// From the options "threshold", "ignore" and "segment_names", and the description.
  explicit MaskHints(const tk::Setup& setup);
};

/// How a set of mask pictures is to be read: as binary masks, or as classes.
struct MaskCoding {
  std::optional<Labels> labels{};  ///< None for binary masks.
  std::optional<int> threshold{};

  /// From the hints, a list of classes in `root` and the files themselves, as docs/datasets.md
  /// tells.
  static MaskCoding choose(const MaskHints& hints, const fs::path& root,
                           const std::vector<fs::path>& files);

  /// uint8 [1, height, width].
  tk::Tensor read(const fs::path& file, Labels::Unknown unknown = Labels::Unknown::kRefuse) const;
};

/// The same for label volumes. Unless their values are listed, every file is read to find them.
Labels volume_labels(const MaskHints& hints, const fs::path& root,
                     const std::vector<fs::path>& files);

}  // namespace common
