// Stored recipes of earlier versions. migrations.yaml says what became of each.
#pragma once

#include <string>

#include "host/base/json.hpp"

namespace toolkit {

/// The rows that lead to each version, by its number.
const Json& migration_table();

/// The version of the recipes that this release stores.
int64_t recipe_version(const Json& table = migration_table());

/// A checkpoint's recipe in today's version, such that its weights are used as they were trained.
/// Throws, naming `origin`, if it is of a newer one.
Json migrate_with_weights(Json recipe, const std::string& origin,
                          const Json& table = migration_table());

/// A file of recipe keys in today's version. The result has a "version" only if the file is a
/// complete recipe, as a run's config.yaml is. Any other is a layer over its plugin's recipe.
Json migrate_config(Json file, const std::string& origin, const Json& table = migration_table());

}  // namespace toolkit
