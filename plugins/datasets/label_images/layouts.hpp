// Where a dataset's images and their label images lie.
#pragma once

#include "common/files/pairs.hpp"

namespace label_images {

using Splits = std::map<std::string, std::vector<common::Pair>>;

/// Whether the folder's names, or else its values, show that it has label images of objects.
bool is_dataset(const common::fs::path& root);

/// Reports the files that lack their partners.
Splits find_splits(const common::fs::path& root);

}  // namespace label_images
