#pragma once

#include "host/recipe/recipe.hpp"

namespace toolkit {

/// Hands each key under `predict` to the components that have an option of its name, except that
/// one of the plugin's does not replace one of the user's. Throws for a key that would leave the
/// results as they are.
Recipe with_prediction_options(const Recipe& recipe, const Json& user, const Registry& registry);

/// The recipe of a detector that is to give another network all its boxes above `threshold`.
Recipe with_detector_options(const Recipe& recipe, double threshold, const Registry& registry);

}  // namespace toolkit
