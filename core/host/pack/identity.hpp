#pragma once

#include "host/base/files.hpp"
#include "host/plugin/kinds.hpp"

namespace toolkit {

/// Whether the shards in `folder` were packed from an earlier state of a dataset that has not
/// moved: they share a file's name with it, or cannot be read.
bool shares_names(const fs::path& folder, const Dataset& dataset);

/// The same for one that may be anywhere: half or more of some samples from all over the shards
/// are in it, with the same image and labels.
bool shares_samples(const fs::path& folder, const Dataset& dataset);

}  // namespace toolkit
