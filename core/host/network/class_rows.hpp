// Carrying a head's rows over to other classes or joints, by their names.
#pragma once

#include "host/plugin/kinds.hpp"
#include "host/recipe/recipe.hpp"
#include "host/weights/checkpoint.hpp"

namespace toolkit {

/// Rearranges the file's tensors for the classes and the joints of the initialised `model`. One
/// that the file knows by name gets its own rows, and any other keeps the model's first values.
/// The tensors named in `skipped` are left alone.
///
/// A tensor has such rows if it grows when the recipe's model is built for one more name. If it
/// grows by n, it is n equal groups, each of which ends with a row for each name, or begins
/// so if the description's class_rows has besides_last.
void match_rows_by_name(Session& session, const Recipe& recipe, const Model& model,
                        const Strings& skipped, Checkpoint& file, const std::string& origin);

}  // namespace toolkit
