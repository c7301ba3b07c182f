#pragma once

#include <string>
#include <vector>

#include "host/recipe/recipe.hpp"

namespace toolkit {

/// The recipe that holds once `after` epochs are done.
struct PhaseRecipe {
  std::string name;
  int64_t after;
  Json changes;
  Recipe recipe;
};

/// The recipe itself, and then its `phases` in the order of their epochs, each laid over the one
/// before. Throws for a change to anything but how the network is trained.
std::vector<PhaseRecipe> phase_recipes(const Recipe& recipe, const Registry& registry);

}  // namespace toolkit
