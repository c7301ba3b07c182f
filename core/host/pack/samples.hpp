#pragma once

#include <set>
#include <string>

#include "host/pack/shard_writer.hpp"
#include "host/plugin/kinds.hpp"
#include "host/recipe/recipe.hpp"

namespace toolkit {

struct PackedSamples {
  Json splits;                 ///< As in the description, without the samples that were left out.
  std::string lines;           ///< For the index.
  std::set<fs::path> folders;  ///< Those in which the samples' files are.
};

/// Writes every sample of every split. Follows the recipe's `workers` and `data.skip_bad`.
PackedSamples pack_samples(Session& session, const Recipe& recipe, const Dataset& dataset,
                           ShardWriter& writer);

}  // namespace toolkit
