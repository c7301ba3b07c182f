#include "host/recipe/schema.hpp"

#include <algorithm>
#include <array>

#include "host/base/yaml.hpp"
#include "recipe_schema.hpp"

namespace toolkit {
namespace {

/// In the order of `Trait`.
constexpr std::array<std::string_view, 8> kTraitNames{
    "transient", "resumable", "resumable_inexactly", "per_phase", "per_rank", "per_command",
    "compute",   "address"};

struct Schema {
  Options options;
  std::array<Strings, kTraitNames.size()> keys_by_trait;
};

Schema read_schema() {
  Schema schema;
  Json declarations = Json::object();
  Json rows = parse_yaml(kRecipeSchema, "the recipe schema");
  for (const auto& [key, row] : rows.items()) {
    for (const std::string& trait : row.value("traits", Strings()))
      schema.keys_by_trait.at(std::ranges::find(kTraitNames, trait) - kTraitNames.begin())
          .push_back(key);
    row.erase("traits");
    if (!row.empty()) declarations[key] = row;
  }
  schema.options = parse_options(declarations);
  return schema;
}

const Schema& host_schema() {
  static const Schema schema = read_schema();
  return schema;
}

}  // namespace

const Options& host_options() { return host_schema().options; }

const Strings& keys_with(Trait trait) {
  return host_schema().keys_by_trait.at(static_cast<size_t>(trait));
}

Json without_keys(Json tree, Trait trait) {
  for (const std::string& key : keys_with(trait)) {
    const Json::json_pointer pointer = pointer_to(key);
    if (tree.contains(pointer)) tree[pointer.parent_pointer()].erase(pointer.back());
  }
  return tree;
}

Json::json_pointer pointer_to(const std::string& dotted_key) {
  Json::json_pointer pointer;
  for (const std::string& part : split(dotted_key, '.')) pointer /= part;
  return pointer;
}

}  // namespace toolkit
