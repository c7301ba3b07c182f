#include "host/recipe/phases.hpp"

#include <map>

#include "host/base/error.hpp"
#include "host/manifest/registry.hpp"

namespace toolkit {
namespace {

void require_training_keys(const Recipe& before, const Recipe& after, const Registry& registry) {
  const Strings& allowed = keys_with(Trait::kPerPhase);
  const auto only_trains = [&](const Json& entry) {
    return entry.is_null() || entry["when"] == "train" ||
           !registry.component("transform", entry["use"]).deterministic;
  };
  for (const std::string& key : changed_keys(before.tree(), after.tree())) {
    if (is_within(key, allowed)) continue;
    if (key.starts_with("transforms.")) {
      const std::string entry = "transforms." + split(key, '.').at(1);
      if (only_trains(before.at(entry)) && only_trains(after.at(entry))) continue;
    }
    throw InputError("a phase cannot change {}; it may change {}, and random transforms", key,
                     join(allowed));
  }
}

/// Names by the epochs after which they begin.
std::map<int64_t, std::string> phase_order(const Json& phases) {
  if (!phases.is_object())
    throw InputError("phases must be a map from names to changes, as phases.NAME.after=10");
  std::map<int64_t, std::string> order;
  for (const auto& [name, changes] : phases.items()) {
    if (changes.is_null() || changes == "off") continue;
    const int64_t after = parse_int(to_display(member(changes, "after"))).value_or(0);
    if (after < 1)
      throw InputError("phases.{}.after must be the number of epochs before it, from 1", name);
    if (!order.emplace(after, name).second)
      throw InputError("the phases '{}' and '{}' begin together; merge them", order[after], name);
  }
  return order;
}

}  // namespace

std::vector<PhaseRecipe> phase_recipes(const Recipe& recipe, const Registry& registry) {
  std::vector<PhaseRecipe> phases{{"", 0, Json::object(), recipe}};
  for (const auto& [after, name] : phase_order(recipe.at("phases"))) {
    Json changes = recipe.at("phases")[name];
    changes.erase("after");
    try {
      Recipe changed(overlay(phases.back().recipe.tree(), changes), registry);
      require_training_keys(phases.back().recipe, changed, registry);
      phases.push_back({name, after, std::move(changes), std::move(changed)});
    } catch (const InputError& error) {
      throw InputError("phases.{}: {}", name, error.what());
    }
  }
  return phases;
}

}  // namespace toolkit
