// The weights that a new run starts from.
#pragma once

#include "host/components/kinds.hpp"
#include "host/config/recipe.hpp"

namespace toolkit {

/// Loads the recipe's backbone and then its weights into the initialised model. With
/// train.epochs_done, returns what optimiser state the file has for the tensors that were taken.
/// If the backbone is from the hub, `origin` is given what tells that file from any other.
Tensors load_first_weights(Session& session, const Recipe& recipe, Model& model,
                           Json* origin = nullptr);

}  // namespace toolkit
