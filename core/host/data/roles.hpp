// Which runs get objects' masks from their data, and whether their components can take them.
#pragma once

#include "host/manifest/registry.hpp"
#include "host/recipe/recipe.hpp"

namespace toolkit {

/// Whether the recipe's model could be trained on objects' masks, or is still to be chosen.
bool may_take_object_masks(const Recipe& recipe, const Registry& registry);

/// For the description's "object_masks": "required" if the codec takes them, "optional" without a
/// model, and otherwise null.
Json object_masks_wanted(const Recipe& recipe, const Registry& registry);

/// Throws if the codec takes objects' masks, and a transform or a filter would leave them behind.
void require_roles_handled(const Recipe& recipe, const Registry& registry);

}  // namespace toolkit
