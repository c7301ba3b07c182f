// What a run continues from, and what may change when it does.
#pragma once

#include <string>

#include "host/plugin/session.hpp"
#include "host/recipe/recipe.hpp"
#include "host/run/run_folder.hpp"
#include "host/weights/checkpoint.hpp"

namespace toolkit {

/// `resume` is a run's folder or a checkpoint, here and below.
Checkpoint load_resumable(const fs::path& resume);

/// The plugin of the run that `resume` would continue.
std::string resumed_plugin(const fs::path& resume);

/// The recipe stored at `resume`, with the user's changes. Throws for those that would make it
/// another run, and warns of those that change its result.
Recipe resumed_recipe(const fs::path& resume, const Json& user, const Session& session);

/// Throws if going on from `checkpoint` in `folder` would overwrite later ones.
void require_latest(const fs::path& resume, const Checkpoint& checkpoint, const RunFolder& folder);

}  // namespace toolkit
