// Packs any dataset into tar shards in WebDataset's layout.
#pragma once

#include <optional>
#include <string>

#include "host/base/files.hpp"
#include "host/plugin/session.hpp"
#include "host/recipe/recipe.hpp"

namespace toolkit {

struct PackRequest {
  std::string out;  ///< A folder, local or remote.
  std::optional<uint64_t> shard_bytes{};
  bool verify = false;  ///< Read shards that are there already, and replace them if damaged.
};

/// Packs the recipe's dataset, unless `out` holds it already, as it is now and as the recipe reads
/// it. Of processes that ask together one packs, and the others wait. Whatever stops it, `out`
/// holds either the earlier shards or the new ones. Throws if it holds another dataset's.
/// Returns {"out", "folder", "written", "format", "splits", "shards", "bytes"}; "folder" is local.
Json pack_dataset(Session& session, const Recipe& request, const PackRequest& pack);

/// The local path to read the recipe's data from. Remote data is fetched, and with `data.shards` it
/// is packed.
fs::path ready_data(Session& session, const Recipe& recipe);

/// The entry that opens a packed dataset in the place of the recipe's. Throws if that asks for
/// another format or options than it was packed with, and warns if its source has changed.
Json entry_for_packed(Session& session, const Recipe& recipe, const fs::path& folder);

/// The entry of the writer that draws the recipe's dataset, or if that is packed, its source; or
/// null.
Json overlay_for_data(Session& session, const Recipe& recipe);

}  // namespace toolkit
