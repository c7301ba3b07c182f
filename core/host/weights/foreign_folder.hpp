// Other programs' folders of trained networks, which importers open.
#pragma once

#include "host/plugin/session.hpp"
#include "host/weights/checkpoint.hpp"

namespace toolkit {

/// Whether it is an importer's folder with its weights, or one member's folder or file in that.
bool is_foreign_folder(const Registry& registry, const fs::path& place);

/// With a whole recipe and a description, but no progress. Throws unless an importer knows the
/// folder, and its tensors are exactly those of the model.
Checkpoint load_foreign_folder(Session& session, const fs::path& folder);

}  // namespace toolkit
