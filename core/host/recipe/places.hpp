// The paths and addresses in a recipe. One that leaves this machine shows none of its paths, and
// one that comes in a file causes no transfer and no write that this user has not asked for. Both
// rest on a list, in the user's data folder, of the places that they have given for each key.
#pragma once

#include <string>

#include "host/base/files.hpp"
#include "host/base/json.hpp"

namespace toolkit {

/// Adds to the user's list. Where that cannot be written, they will be asked for the place again.
void remember_place(const std::string& key, const std::string& place);
/// The same for every address and every path of this machine in the tree.
void remember_places(const Json& tree);

/// Throws if `place` is an address that the user has never given for `key`. `origin` is the file
/// that names it, and `flag` is how to give it.
void require_given(const std::string& key, const std::string& place, const std::string& origin,
                   const std::string& flag);

/// With a `HiddenPath` for each path of this machine.
Json hide_paths(Json tree);
/// Puts back the hidden paths that are in the user's list, or in the recipe file `config`, if any.
Json reveal_paths(Json tree, const fs::path& config);

/// A path's last name; an address as it is.
std::string short_name(const std::string& place);

enum class RecipeSource : uint8_t {
  kStored,       ///< A checkpoint, or a run's config.yaml, which may be anyone's.
  kHandWritten,  ///< It may name any local path, and addresses to read from.
};

/// `file`, which `user` is to be laid over, without the places for a cache of shards or of boxes
/// that it may not choose.
Json without_foreign_caches(Json file, const Json& user, RecipeSource source);

/// Throws unless the data of a stored recipe may be read, or `user` names other data.
void require_own_data(const Json& stored, const Json& user, const std::string& origin);

}  // namespace toolkit
