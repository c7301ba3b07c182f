#pragma once

#include <string>
#include <vector>

#include "host/base/json.hpp"
#include "host/manifest/alias.hpp"
#include "host/recipe/schema.hpp"

namespace toolkit {

class Registry;

/// A place in a recipe that names components.
struct Section {
  std::string key;
  std::string kind;
  bool many;  ///< A map of entries, rather than one entry.
};

const std::vector<Section>& component_sections();

/// The keys under `predict`, which are also the names of the options that they set.
Strings prediction_option_names();

/// KEY=VALUE, as --set takes it.
Setting parse_setting(const std::string& text);

/// The tree that `settings` spell out. Two that disagree about a key are an error.
Json to_tree(const std::vector<Setting>& settings);

/// Lays `top` over `base`: maps merge, and anything else replaces. An entry that is given another
/// component loses the options of the old one.
Json overlay(Json base, const Json& top);

/// The dotted keys in which two trees differ.
Strings changed_keys(const Json& before, const Json& after);

/// A complete, checked recipe: every key is known, typed and in range, and has a value.
class Recipe {
 public:
  /// The dataset's entry is left unchecked if it names no component yet.
  Recipe(const Json& tree, const Registry& registry);

  /// The plugin's recipe, then its small-run defaults if `user` names no data, then `user`.
  static Recipe for_plugin(const std::string& plugin, const Json& user, const Registry& registry);

  const Json& tree() const { return tree_; }
  /// The tree, less the keys that are never stored.
  Json to_store() const { return without_keys(tree_, Trait::kTransient); }
  const Json& at(const std::string& dotted_key) const;

  template <class T>
  T get(const std::string& dotted_key) const {
    return at(dotted_key).get<T>();
  }
  /// A string or path; "" if it is unset.
  std::string text(const std::string& dotted_key) const;

  /// The entries of a section of many, in order, without those that are switched off.
  std::vector<Json> entries(const std::string& section) const;

 private:
  Json tree_;
};

}  // namespace toolkit
