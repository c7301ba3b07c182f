// Where a dataset's images, masks and lists of classes lie.
#pragma once

#include "common/files/pairs.hpp"

struct MaskSplit {
  std::vector<common::Pair> pairs;
  common::fs::path masks;  ///< Their folder.
};

/// VOC's layout counts only without its boxes, for which a folder with both is taken.
bool has_masks(const common::fs::path& root);

std::map<std::string, MaskSplit> find_mask_splits(const common::fs::path& root);

/// The list of classes in a folder of masks, or in the one above.
std::optional<common::fs::path> list_near(const common::fs::path& masks);
/// The one in this very folder.
std::optional<common::fs::path> list_in(const common::fs::path& folder);
