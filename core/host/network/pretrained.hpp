// The weights that a new run starts from.
#pragma once

#include "host/plugin/kinds.hpp"
#include "host/recipe/recipe.hpp"

namespace toolkit {

/// The recipe of a new run on that many samples, in which train.backbone_norm is not "auto". The
/// choice is stored, so that the run resumes with it.
Recipe with_backbone_norm_chosen(const Recipe& recipe, int64_t samples, const Registry& registry);

/// What train.freeze names, and the backbone's batch norms if train.backbone_norm freezes them.
Strings frozen_patterns(const Recipe& recipe, const ModelState& state);

/// Loads the recipe's backbone and then its weights into the initialised model. With
/// train.epochs_done, returns what optimiser state the file has for the tensors that were taken.
/// If the backbone is from the hub, `origin` is given what tells that file from any other.
Tensors load_pretrained(Session& session, const Recipe& recipe, Model& model,
                        Json* origin = nullptr);

}  // namespace toolkit
