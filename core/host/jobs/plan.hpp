// Having a planner fit a new run to its data and to the machine. docs/planning.md tells the rules.
#pragma once

#include <optional>

#include "host/plugin/kinds.hpp"
#include "host/recipe/recipe.hpp"

namespace toolkit {

struct TrainingPlan {
  /// What the user set, over what was planned. It names the "plugin", if either did.
  Json keys;
  Json reasons = Json::object();  ///< By key or group of keys, for the values that were taken.
  Strings lines{};                ///< Those values with their reasons, to be read.
  Json summary = Json::object();  ///< The planner's main choices, for programs to read.
};

/// As the key "plan" says; by default, unless the user has a recipe of their own or a stored one.
bool is_to_be_planned(const Json& user, bool has_own_recipe);

/// Plans nothing if no planner has a plan for that data and the user's plugin, if they name one.
/// Fetches the planned weights, and plans again without those that cannot be had.
TrainingPlan plan_training(Session& parent, const Json& given, std::optional<double> budget);

/// The recipe of the new run. Throws if neither the user nor a planner has chosen a plugin.
Recipe recipe_of(Session& session, const TrainingPlan& plan);

/// What a planner is told, but for the samples. `recipe` need name no model.
Json planning_situation(Session& session, const Recipe& recipe, const Dataset& dataset,
                        const Json& user);

/// Lays `user` over a planner's plan.
TrainingPlan under_users_keys(const Json& plan, const Json& user);

}  // namespace toolkit
