#include "host/run/as_trained.hpp"

#include <ranges>

#include "host/manifest/registry.hpp"
#include "host/recipe/training_crop.hpp"
#include "host/weights/foreign.hpp"
#include "host/weights/run_layout.hpp"

namespace toolkit {
namespace {

/// The codec's option for the input size that its scales are shares of.
constexpr const char* kTrainedSize = "trained_size";

/// Empty if the file is missing: loading it says so, and a recipe can be shown without it.
Checkpoint pretrained_file(Session& session, const Json& weights) {
  if (!weights.is_string()) return {};
  const fs::path place = run_layout::fetch_weights(session, weights);
  if (!is_present(place)) return {};
  return load_any_weights(session, run_layout::weights_at(place));
}

/// The keys under which the model's authors trained it, where they are not its plugin's and the
/// recipe key original_recipe asks for them.
Json original_keys(const Json& tree, bool bare_weights, const Registry& registry) {
  const Json wanted = find_option(host_options(), "original_recipe")
                          ->coerce(member(tree, "original_recipe"), "original_recipe");
  const Json& model = member(member(tree, "model"), "use");
  if (!model.is_string() || !(wanted.is_null() ? bare_weights : wanted.get<bool>()))
    return Json::object();
  const Json& keys = member(registry.component("model", model).description, "original_recipe");
  return keys.is_object() ? keys : Json::object();
}

/// A stored entry as plain settings. An option that is unset there unsets the plugin's.
Json entry_without_paths(Json entry, const std::string& kind, const Registry& registry) {
  if (!member(entry, "use").is_string()) return nullptr;
  for (const Option& option : registry.component(kind, entry["use"]).options) {
    if (option.type == "path") entry.erase(option.name);
  }
  return entry;
}

bool runs_in_prediction(const Json& transform) {
  return transform.is_object() && member(transform, "when") != "train";
}

/// The changes to the plugin's transforms that make those of prediction the stored ones.
Json stored_preprocessing(const Json& stored, const Json& plugins, const Registry& registry) {
  Json changes = Json::object();
  for (const auto& [name, entry] : plugins.items()) {
    if (runs_in_prediction(entry)) changes[name] = nullptr;
  }
  Strings unplaced;
  for (const auto& [name, entry] : stored.items()) {
    const bool taken = runs_in_prediction(entry);
    if (taken) changes[name] = entry_without_paths(entry, "transform", registry);
    // An entry may have been put before one that is not taken, so the plugin's are the landmarks.
    if (plugins.contains(name) && !entry.contains("before")) {
      // Entries move in turn, the plugin's first, so a later one must aim at where such a one went.
      std::string next = name;
      for (const std::string& earlier : unplaced | std::views::reverse) {
        changes[earlier]["before"] = next;
        if (plugins.contains(earlier)) next = earlier;
      }
      unplaced.clear();
    } else if (taken && changes[name].is_object()) {
      changes[name].erase("before");
      unplaced.push_back(name);
    }
  }
  return changes;
}

/// The keys of a checkpoint that a new run of `plugin` starts from.
Json keys_to_fine_tune(const Checkpoint& file, const Json& plugin, const Registry& registry) {
  const Json& stored = file.recipe;
  Json keys{{"transforms", stored_preprocessing(member(stored, "transforms"),
                                                member(plugin, "transforms"), registry)},
            {"input_size", member(stored, "input_size")}};
  // A network that takes each image at a size of its own still needs one size for a batch.
  if (keys["input_size"].empty() && plugin.contains("input_size")) keys.erase("input_size");
  for (const char* kind : {"model", "codec"})
    keys[kind] = entry_without_paths(member(stored, kind), kind, registry);
  // These choose among the results, and are no part of the network.
  for (const std::string& filter : prediction_option_names()) {
    if (keys["codec"].is_object()) keys["codec"].erase(filter);
  }
  const Json reached = with_crop_at(stored, stored, file.progress, crop_transform_of(plugin));
  if (const std::string name = crop_entry(reached, crop_transform_of(plugin));
      !name.empty() && member(plugin, "transforms").contains(name))
    keys["transforms"][name]["size"] = member(reached["transforms"][name], "size");
  return keys;
}

/// Another network's file may fit a trunk, which needs the same preparation of its input.
Json keys_for_shared_layers(const Json& stored, const Json& plugin, const Registry& registry) {
  Json shared = Json::object();
  for (const auto& [name, entry] : member(plugin, "transforms").items()) {
    const Json& theirs = member(member(stored, "transforms"), name);
    if (!runs_in_prediction(entry) || !runs_in_prediction(theirs) ||
        member(theirs, "use") != entry.value("use", name))
      continue;
    shared[name] = entry_without_paths(theirs, "transform", registry);
    shared[name].erase("before");
  }
  return {{"transforms", shared}};
}

/// The input size of the checkpoint's training, if the recipe has another and its codec needs
/// telling; else null.
Json size_for_codec(const Recipe& recipe, const Checkpoint& checkpoint) {
  const Json& trained = member(checkpoint.description, "input_size");
  const bool needed = member(recipe.at("codec"), kTrainedSize) == Json::array() &&
                      trained.is_array() && trained != recipe.at("input_size");
  return needed ? trained : Json();
}

/// Scales that the user gives are shares of the new input size. Otherwise the codec keeps the
/// sizes that the weights have learnt.
Json with_codec_size(Json changes, const Json& keys, const Checkpoint& file,
                     const Registry& registry) {
  const auto resolved = [&](const Json& tree) {
    return Recipe::for_plugin(to_display(changes["plugin"]), tree, registry);
  };
  const Recipe recipe = resolved(changes);
  if (!recipe.at("codec").contains(kTrainedSize)) return changes;
  const Strings changed = changed_keys(resolved(keys).at("codec"), recipe.at("codec"));
  if (std::ranges::any_of(
          changed, [](const std::string& key) { return key.find("scale") != std::string::npos; })) {
    changes["codec"][kTrainedSize] = nullptr;
  } else if (const Json size = size_for_codec(recipe, file); !size.is_null()) {
    changes["codec"][kTrainedSize] = size;
  }
  return changes;
}

}  // namespace

Json with_pretrained_keys(Session& session, const Json& user) {
  const Registry& registry = session.registry();
  const Json& plugin = registry.plugin(to_display(member(user, "plugin"))).manifest.recipe;
  if (!plugin.is_object()) return user;
  const Json tree = overlay(plugin, user);
  const Checkpoint file = pretrained_file(session, member(user, "weights"));
  const bool bare = !file.model.empty() && file.recipe.is_null();
  // A complete recipe has these keys already, and its own order of transforms.
  const Json original = user.contains("version") ? user : original_keys(tree, bare, registry);
  // An importer's file has a recipe, but no description.
  if (file.description.is_null()) return overlay(original, with_imported_keys(session, user));

  if (member(member(file.recipe, "model"), "use") != member(member(tree, "model"), "use") &&
      member(file.recipe, "plugin") != user["plugin"])
    return overlay(overlay(original, keys_for_shared_layers(file.recipe, plugin, registry)), user);
  const Json keys = overlay(original, keys_to_fine_tune(file, plugin, registry));
  if (member(user, "codec").contains(kTrainedSize)) return overlay(keys, user);
  return with_codec_size(overlay(keys, user), keys, file, registry);
}

Json pretrained_description(Session& session, const Recipe& recipe) {
  Json statistics =
      member(pretrained_file(session, recipe.at("weights")).description, "statistics");
  if (!statistics.is_object()) return nullptr;
  // These say how the former data's labels were stored.
  for (const char* key : {"label_values", "ignore", "regions"}) statistics.erase(key);
  // The new data may be of another modality.
  for (size_t i = 0; i < member(statistics, "intensity").size(); ++i) {
    Json& channel = statistics["intensity"][i];
    channel.erase("modality");
    if (member(channel, "hounsfield") == true) channel.erase("hounsfield");
  }
  return statistics.empty() ? Json() : Json{{"statistics", statistics}};
}

Recipe recipe_as_trained(Json tree, const Checkpoint& checkpoint, const Json& user,
                         const Registry& registry) {
  if (checkpoint.recipe.is_null()) {
    tree = overlay(tree, original_keys(overlay(tree, user), /*bare_weights=*/true, registry));
  } else if (member(checkpoint.recipe, "plugin") == member(tree, "plugin")) {
    tree = with_crop_at(tree, checkpoint.recipe, checkpoint.progress,
                        crop_transform_of(overlay(tree, user)));
  }
  Recipe recipe(overlay(tree, user), registry);
  if (member(user, "eval").contains("overlap") && !may_slide_windows(recipe) &&
      recipe.at("eval.overlap") != Recipe(tree, registry).at("eval.overlap"))
    throw InputError("--overlap is for sliding windows, and this network has none; add --window");
  const Json size = size_for_codec(recipe, checkpoint);
  if (size.is_null()) return recipe;
  return {overlay(recipe.tree(), {{"codec", {{kTrainedSize, size}}}}), registry};
}

}  // namespace toolkit
