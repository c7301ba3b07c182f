#pragma once

#include "host/config/recipe.hpp"

namespace toolkit {

/// Hands each key under `predict` to the components that have an option of its name, except that
/// one of the plugin's does not replace one of the user's.
Recipe with_prediction_filters(const Recipe& recipe, const Json& user, const Registry& registry);

}  // namespace toolkit
