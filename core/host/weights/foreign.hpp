// Other programs' files of weights, which importers read.
#pragma once

#include "host/plugin/session.hpp"
#include "host/weights/checkpoint.hpp"

namespace toolkit {

/// Takes a checkpoint, a safetensors or PyTorch file, or an importer's folder or file. The last has
/// a whole recipe if the importer knows its network, but no description and no progress.
Checkpoint load_any_weights(Session& session, const fs::path& path);

/// The same, but throws if the file has no recipe.
Checkpoint load_any_checkpoint(Session& session, const fs::path& path);

/// `user`, laid over the recipe keys that its "weights" depend on, if an importer reads those and
/// they are for its "plugin".
Json with_imported_keys(Session& session, const Json& user);

/// Throws, with the way to continue from it, if the file is PyTorch's or an importer's.
void refuse_to_resume_foreign(const Registry& registry, const fs::path& path);

}  // namespace toolkit
