#include "host/recipe/recipe.hpp"

#include <algorithm>

#include "host/base/error.hpp"
#include "host/base/yaml.hpp"
#include "host/manifest/registry.hpp"
#include "host/recipe/migration.hpp"

namespace toolkit {
namespace {

Json& descend(Json& tree, const std::string& dotted_key) {
  Json* node = &tree;
  for (const std::string& part : split(dotted_key, '.')) {
    if (!node->is_object()) *node = Json::object();
    node = &(*node)[part];
  }
  return *node;
}

const Json& look_up(const Json& tree, const std::string& dotted_key) {
  const Json* node = &tree;
  for (const std::string& part : split(dotted_key, '.')) node = &member(*node, part);
  return *node;
}

bool is_off(const Json& entry) {
  const std::string word = lowercase(to_display(entry));
  return word == "null" || word == "off" || word == "false" || word == "none";
}

/// What a transform's entry may hold beside its component's options.
const Options& transform_placement() {
  static const Options options = parse_options(
      parse_yaml("when: {type: string, default: always, choices: [always, train, eval]}\n"
                 "before: {type: string}",
                 "the placement schema"));
  return options;
}

/// The option `name` of a map. A blank is refused where it would bring back the option's own
/// default, since that need not be the plugin's.
Json value_in(const Json& map, const std::string& name, const Option& option,
              const std::string& key) {
  const Json& value = member(map, name);
  if (map.contains(name) && value.is_null() && !option.default_value.empty()) {
    throw InputError("{} has no value; give one, or leave the key out", key);
  }
  return option.coerce(value, key);
}

/// Builds the complete tree, collecting the keys that are valid and those that are not.
class Resolver {
 public:
  Resolver(const Json& given, const Registry& registry) : given_(given), registry_(registry) {}

  Json resolve() {
    Json tree{{"version", recipe_version()}};
    if (member(given_, "version") == tree["version"]) known_.emplace_back("version");
    for (const Option& option : host_options()) {
      const size_t dot = option.name.find('.');
      const Json& group =
          dot == std::string::npos ? given_ : member(given_, option.name.substr(0, dot));
      descend(tree, option.name) =
          value_in(group, option.name.substr(dot + 1), option, option.name);
      known_.push_back(option.name);
    }
    for (const Section& section : component_sections()) {
      const Json& given = member(given_, section.key);
      tree[section.key] =
          section.many ? entries(section, given) : entry(section, section.key, given, "");
      known_.push_back(section.key);
    }
    // Each phase is checked as the recipe that it leads to.
    tree["phases"] = is_off(member(given_, "phases")) ? Json::object() : given_["phases"];
    for (Json& phase : tree["phases"]) {
      if (const auto after = parse_int(to_display(member(phase, "after")))) phase["after"] = *after;
    }
    known_.emplace_back("phases");
    find_unknown(given_, "");
    if (!unknown_.empty()) {
      throw InputError("unknown recipe key '{}'{} (--print-config shows every key)",
                       unknown_.front(), suggestion(unknown_.front(), known_));
    }
    return tree;
  }

 private:
  void find_unknown(const Json& map, const std::string& prefix) {
    for (const auto& [name, value] : map.items()) {
      const std::string key = prefix + name;
      if (name.find('.') != std::string::npos) {
        throw InputError("recipe key '{}' has a dot; in a file, nest its parts as maps", key);
      }
      if (std::ranges::count(known_, key) != 0) continue;
      const bool is_group = std::ranges::any_of(
          known_, [&](const auto& known) { return known.starts_with(key + "."); });
      if (value.is_object() && (is_group || !value.empty())) {
        find_unknown(value, key + ".");
      } else if (!is_group) {
        unknown_.push_back(key);
      } else if (!value.is_null()) {
        throw InputError("recipe key '{}' is a group of keys, and cannot be {}", key,
                         to_text(value));
      }
    }
  }

  Json entry(const Section& section, const std::string& key, const Json& given,
             const std::string& default_name) {
    if (is_off(given)) return nullptr;
    if (!given.is_object()) {
      throw InputError("{0} must be a map; to choose its component, set {0}.use", key);
    }
    const Json& use = member(given, "use");
    const std::string name = use.is_null() ? default_name : to_display(use);
    if (name.empty() && section.kind == "dataset") return given;
    if (name.empty()) throw InputError("{}.use must name a {}", key, section.kind);

    const ComponentInfo& component = registry_.component(section.kind, name);
    Options options = section.kind == "transform" ? transform_placement() : Options();
    options.insert(options.end(), component.options.begin(), component.options.end());
    Json resolved{{"use", component.name}};
    for (const Option& option : options) {
      known_.push_back(key + "." + option.name);
      resolved[option.name] = value_in(given, option.name, option, known_.back());
    }
    for (const auto& [option, value] : given.items()) {
      if (!resolved.contains(option)) unknown_.push_back(fmt::format("{}.{}", key, option));
    }
    if (member(resolved, "before").is_null()) resolved.erase("before");
    return resolved;
  }

  Json entries(const Section& section, const Json& given) {
    if (!given.is_null() && !given.is_object()) {
      throw InputError("{} must be a map from names to options", section.key);
    }
    Json resolved = Json::object();
    for (const auto& [name, value] : given.items()) {
      resolved[name] = entry(section, section.key + "." + name, value, name);
    }
    return in_order(section, resolved);
  }

  static Json in_order(const Section& section, const Json& entries) {
    Strings names = names_of(entries);
    for (const auto& [name, value] : entries.items()) {
      const Json& before = member(value, "before");
      if (before.is_null()) continue;
      std::erase(names, name);
      const auto place = std::ranges::find(names, before.get<std::string>());
      if (place == names.end()) {
        throw InputError("{}.{}.before must be one of {}", section.key, name, join(names));
      }
      names.insert(place, name);
    }
    Json ordered = Json::object();
    for (const std::string& name : names) ordered[name] = entries[name];
    return ordered;
  }

  const Json& given_;
  const Registry& registry_;
  Strings known_;
  Strings unknown_;
};

}  // namespace

const std::vector<Section>& component_sections() {
  static const std::vector<Section> sections{
      {"dataset", "dataset", false}, {"transforms", "transform", true},
      {"model", "model", false},     {"codec", "codec", false},
      {"loss", "loss", false},       {"filters", "filter", true},
      {"metrics", "metric", true},   {"writer", "writer", false},
      {"overlay", "writer", false}};
  return sections;
}

Strings prediction_option_names() {
  constexpr std::string_view kGroup = "predict.";
  Strings names;
  for (const Option& option : host_options()) {
    if (option.name.starts_with(kGroup)) names.push_back(option.name.substr(kGroup.size()));
  }
  return names;
}

Setting parse_setting(const std::string& text) {
  const size_t equals = text.find('=');
  const std::string key(trim(text.substr(0, equals)));
  if (equals == std::string::npos || key.empty()) {
    throw InputError("--set {}: give KEY=VALUE, such as --set optimizer.name=adamw", text);
  }
  const std::string value = text.substr(equals + 1);
  if (trim(value).empty())
    throw InputError("--set {}: the value is empty; to unset a key, give null", text);
  // Anything but a map stays text, for the option that takes it to parse.
  if (value.starts_with('{')) return {key, parse_yaml(value, "--set " + key), "--set " + text};
  return {key, parse_scalar(value).is_null() ? Json() : Json(value), "--set " + text};
}

Json to_tree(const std::vector<Setting>& settings) {
  Json tree = Json::object();
  for (auto setting = settings.begin(); setting != settings.end(); ++setting) {
    for (auto earlier = settings.begin(); earlier != setting; ++earlier) {
      const bool nested = earlier->key.starts_with(setting->key + ".") ||
                          setting->key.starts_with(earlier->key + ".");
      const bool differs =
          earlier->key == setting->key &&
          parse_scalar(to_display(earlier->value)) != parse_scalar(to_display(setting->value));
      if (nested || differs) {
        throw InputError("'{}' and '{}' disagree about {}; give only one", earlier->origin,
                         setting->origin, setting->key);
      }
    }
    descend(tree, setting->key) = setting->value;
  }
  return tree;
}

Json overlay(Json base, const Json& top) {
  if (!base.is_object() || !top.is_object()) return top;
  if (top.contains("use") && base.contains("use") && top["use"] != base["use"]) {
    Json placement = Json::object();
    for (const Option& option : transform_placement()) {
      if (base.contains(option.name)) placement[option.name] = base[option.name];
    }
    base = placement;
  }
  for (const auto& [key, value] : top.items()) base[key] = overlay(member(base, key), value);
  return base;
}

Strings changed_keys(const Json& before, const Json& after) {
  Strings keys;
  for (const Json& change : Json::diff(before, after))
    keys.push_back(join(split(change["path"].get<std::string>().substr(1), '/'), "."));
  return keys;
}

Recipe::Recipe(const Json& tree, const Registry& registry)
    : tree_(Resolver(tree, registry).resolve()) {}

Recipe Recipe::for_plugin(const std::string& plugin, const Json& user, const Registry& registry) {
  const Manifest& manifest = registry.plugin(plugin).manifest;
  if (manifest.recipe.is_null()) {
    throw InputError("plugin '{}' has no recipe; --plugin takes one that has: {}", plugin,
                     join(registry.plugins_with_recipes()));
  }
  const bool is_complete = user.contains("version");
  Json tree = is_complete ? Json::object() : manifest.recipe;
  const Json& dataset = look_up(user, "dataset.use");
  if (!is_complete && look_up(user, "data.path").is_null() && !manifest.demo.is_null() &&
      (dataset.is_null() || dataset == look_up(manifest.demo, "dataset.use"))) {
    tree = overlay(tree, manifest.demo);
  }
  // Weights for the whole network make the default backbone's download pointless.
  if (!member(user, "weights").is_null()) tree["backbone"] = "none";
  tree = overlay(tree, user);
  tree["plugin"] = manifest.name;
  return {tree, registry};
}

const Json& Recipe::at(const std::string& dotted_key) const { return look_up(tree_, dotted_key); }

std::string Recipe::text(const std::string& dotted_key) const {
  const Json& value = at(dotted_key);
  return value.is_null() ? "" : to_display(value);
}

std::vector<Json> Recipe::entries(const std::string& section) const {
  std::vector<Json> active;
  for (const Json& entry : at(section)) {
    if (!entry.is_null()) active.push_back(entry);
  }
  return active;
}

}  // namespace toolkit
