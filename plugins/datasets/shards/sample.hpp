#pragma once

#include "index.hpp"
#include "toolkit/sdk/record.hpp"

namespace shards {

/// Fills the empty sample. Throws if its stretch of the shard is damaged.
void read_sample(const fs::path& shard, const Entry& entry, tk::Record& sample);

}  // namespace shards
