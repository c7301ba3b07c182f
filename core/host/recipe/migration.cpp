#include "host/recipe/migration.hpp"

#include <algorithm>

#include "host/base/error.hpp"
#include "host/base/yaml.hpp"
#include "host/recipe/recipe.hpp"
#include "migrations.hpp"

namespace toolkit {
namespace {

/// Which of the values that keys had before they existed are filled in.
enum class FormerValues : uint8_t { kNone, kWithoutFaults, kAll };

/// The maps of `layer` that a row is about. A phase is a layer over `base`, whose components its
/// entries have unless they name another.
std::vector<Json*> maps_of_row(const Json& row, Json& layer, const Json& base) {
  if (!row.contains("component")) return {&layer};
  std::vector<Json*> maps;
  for (const Section& section : component_sections()) {
    const auto consider = [&](Json& entry, const Json& below, const std::string& name) {
      if (!entry.is_object()) return;
      const Json& use = member(entry.contains("use") ? entry : below, "use");
      if (row["component"] == section.kind + "/" + (use.is_null() ? name : to_display(use)))
        maps.push_back(&entry);
    };
    if (!member(layer, section.key).is_object()) continue;
    if (!section.many) {
      consider(layer[section.key], member(base, section.key), "");
      continue;
    }
    for (const auto& [name, entry] : layer[section.key].items())
      consider(entry, member(member(base, section.key), name), name);
  }
  return maps;
}

void apply_row(const Json& row, Json& map, bool fills) {
  const Json::json_pointer key = pointer_to(row["key"]);
  if (row.contains("renamed") && map.contains(key)) {
    const Json value = map[key];
    map[key.parent_pointer()].erase(key.back());
    map[pointer_to(row["renamed"])] = value;
  } else if (row.contains("was") && fills && !map.contains(key)) {
    map[key] = row["was"];
  }
}

void apply_row_to_recipe(const Json& row, Json& recipe, bool fills) {
  for (Json* map : maps_of_row(row, recipe, {})) apply_row(row, *map, fills);
  if (!member(recipe, "phases").is_object()) return;
  for (Json& phase : recipe["phases"]) {
    // An entry that names no component takes its other options from the recipe.
    for (Json* map : maps_of_row(row, phase, recipe))
      apply_row(row, *map, fills && map->contains("use"));
  }
}

Json migrate(Json recipe, const std::string& origin, const Json& table, FormerValues values) try {
  const Json stored = recipe.contains("version") ? recipe["version"] : Json(1);
  const int64_t newest = recipe_version(table);
  if (!stored.is_number_integer() || stored < 1)
    throw InputError("{}: its recipe's version, {}, is no number from 1", origin, to_text(stored));
  if (stored > newest) {
    throw InputError(
        "{}: its recipe's version is {}, and this toolkit reads up to {}; upgrade the toolkit",
        origin, to_text(stored), newest);
  }
  for (int64_t version = stored.get<int64_t>() + 1; version <= newest; ++version) {
    for (const Json& row : table[std::to_string(version)]) {
      const FormerValues needs =
          row.value("fault", false) ? FormerValues::kAll : FormerValues::kWithoutFaults;
      apply_row_to_recipe(row, recipe, values >= needs);
    }
  }
  recipe["version"] = newest;
  return recipe;
} catch (const Json::exception&) {
  throw InputError("{}: its recipe has a value where a map of keys belongs", origin);
}

bool is_complete(const Json& recipe) {
  const auto has_section = [&](const Section& section) { return recipe.contains(section.key); };
  const auto has_key = [&](const Option& option) {
    return has_trait(option.name, Trait::kTransient) || recipe.contains(pointer_to(option.name));
  };
  return std::ranges::all_of(component_sections(), has_section) &&
         std::ranges::all_of(host_options(), has_key);
}

}  // namespace

const Json& migration_table() {
  static const Json table = parse_yaml(kMigrations, "the table of migrations");
  return table;
}

int64_t recipe_version(const Json& table) { return static_cast<int64_t>(table.size()) + 1; }

Json migrate_with_weights(Json recipe, const std::string& origin, const Json& table) {
  return migrate(std::move(recipe), origin, table, FormerValues::kAll);
}

Json migrate_config(Json file, const std::string& origin, const Json& table) {
  if (is_complete(migrate(file, origin, table, FormerValues::kAll)))
    return migrate(std::move(file), origin, table, FormerValues::kWithoutFaults);
  file = migrate(std::move(file), origin, table, FormerValues::kNone);
  file.erase("version");
  return file;
}

}  // namespace toolkit
