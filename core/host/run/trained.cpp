#include "host/run/trained.hpp"

#include "host/data/open.hpp"
#include "host/manifest/registry.hpp"
#include "host/network/load.hpp"
#include "host/ops/device.hpp"
#include "host/recipe/places.hpp"
#include "host/run/as_trained.hpp"
#include "host/run/fallback.hpp"
#include "host/weights/foreign.hpp"
#include "host/weights/run_layout.hpp"

namespace toolkit {
namespace {

/// So that the plugins which only training used need not be installed.
Json without_training_components(Json tree, const Json& user, const Registry& registry) {
  for (const char* section : {"dataset", "loss", "metrics"}) {
    if (!user.contains(section)) tree.erase(section);
  }
  const auto installed = registry.components("transform");
  for (Json& entry : tree["transforms"]) {
    const auto is_it = [&](const ComponentInfo* it) { return member(entry, "use") == it->name; };
    if (member(entry, "when") == "train" && std::ranges::none_of(installed, is_it)) entry = nullptr;
  }
  return tree;
}

Json merged_recipe(const Checkpoint& checkpoint, const std::string& origin,
                   const NetworkSource& source, TrainedNetwork::Use use, const Registry& registry) {
  Json tree = without_foreign_caches(checkpoint.recipe, source.user, RecipeSource::kStored);
  if (use == TrainedNetwork::Use::kScoring) {
    require_own_data(tree, source.user, origin);
  } else if (!tree.is_null()) {
    tree = without_training_components(tree, source.user, registry);
  }
  if (!source.plugin.empty()) {
    const Manifest& manifest = registry.plugin(source.plugin).manifest;
    if (member(tree, "plugin") != manifest.name) tree = manifest.recipe;
    tree["plugin"] = manifest.name;
  }
  tree = without_keys(tree, Trait::kPerCommand);
  if (member(source.user, "data").contains("path")) tree["data"]["boxes"] = nullptr;
  // A dataset lists its classes as the network does, or refuses.
  const Json& classes = member(checkpoint.description, "classes");
  if (classes.is_array()) tree["data"]["classes"] = classes;

  tree = recipe_as_trained(tree, checkpoint, source.user, registry).tree();
  if (classes.is_array() && tree["data"]["classes"] != classes) {
    throw InputError(
        "data.classes cannot change the checkpoint's classes, {}; to report only some, use "
        "--classes",
        join_some(classes, 10));
  }
  return tree;
}

fs::path file_of(const NetworkSource& source, const Registry& registry) {
  if (!source.checkpoint.empty()) return source.checkpoint;
  if (const Json& given = member(source.user, "weights"); given.is_string())
    return to_display(given);
  const fs::path carried = registry.plugin(source.plugin).weights();
  if (fs::exists(carried)) return carried;
  throw InputError(
      "the plugin '{}' carries no weights; give either --checkpoint FILE, or both --plugin NAME "
      "and --weights FILE",
      source.plugin);
}

Checkpoint load_or_offer_another(Session& session, const fs::path& file) try {
  return load_any_checkpoint(session, file);
} catch (const InputError& error) {
  offer_fallback(file, error, "--checkpoint");
}

Checkpoint load_trained(Session& session, const NetworkSource& source, const fs::path& file) {
  Checkpoint checkpoint = source.checkpoint.empty() ? load_any_weights(session, file)
                                                    : load_or_offer_another(session, file);
  checkpoint.recipe = reveal_paths(checkpoint.recipe, run_layout::config_of(file));
  return checkpoint;
}

void take_average(Checkpoint& checkpoint, const std::string& origin) {
  if (checkpoint.progress.contains("ema")) return;  // Its weights are the average.
  for (auto& [name, tensor] : checkpoint.model) {
    const auto found = checkpoint.training.find("ema/" + name);
    if (found == checkpoint.training.end()) {
      throw InputError("{}: it has no averaged weights; a run with --ema keeps them in {}", origin,
                       run_layout::kLast);
    }
    tensor = found->second;
  }
}

}  // namespace

TrainedNetwork::TrainedNetwork(Session& session, const NetworkSource& source, Use use)
    : session_(session),
      origin_(run_layout::weights_at(file_of(source, session.registry()))),
      checkpoint_(load_trained(session, source, origin_)),
      recipe_(claim_compute({merged_recipe(checkpoint_, origin_, source, use, session.registry()),
                             session.registry()},
                            session.registry())) {
  if (const std::string note = note_on_idle_gpu(recipe_); !note.empty())
    session.log_once(Level::kInfo, note);
  if (source.averaged) take_average(checkpoint_, origin_);
}

Json TrainedNetwork::description() const {
  Json description = checkpoint_.description;
  if (description.is_null()) {
    description = session_.registry().component("model", recipe_.text("model.use")).description;
  }
  const Json given = initial_description(recipe_);
  // The model's own ids are those of its own classes.
  if (given.contains("classes") && given["classes"] != member(description, "classes"))
    description.erase("category_ids");
  description.update(given);
  return description;
}

void TrainedNetwork::move_into(Model& model) {
  checkpoint_.training.clear();
  if (const std::string counts = class_count_mismatch(checkpoint_, model.description());
      !counts.empty()) {
    throw InputError("{}: {}; name its classes, in order, with --set data.classes=A,B,...", origin_,
                     counts);
  }
  model.state().place_on(device_of(recipe_));
  model.state().initialize(std::nullopt);
  load_weights(model.state(), checkpoint_.model, Coverage::kWhole, origin_, session_.reporter());
  checkpoint_.model.clear();
}

std::vector<Json> TrainedNetwork::writers(const Recipe& recipe, const OutputRequest& output) {
  std::vector<Json> entries;
  if (!recipe.at("writer").is_null()) entries.push_back(recipe.at("writer"));
  if (output.overlay) {
    if (recipe.at("overlay").is_null())
      throw InputError("--overlay: the recipe has no overlay.use");
    entries.push_back(recipe.at("overlay"));
  }
  if (entries.empty())
    throw InputError("the recipe names nothing to write predictions; set writer.use");
  return entries;
}

std::string plugin_of_checkpoint(Session& session, const fs::path& checkpoint) {
  const Checkpoint loaded = load_or_offer_another(session, run_layout::weights_at(checkpoint));
  return to_display(member(loaded.recipe, "plugin"));
}

Json count_parameters(Session& session, const std::string& plugin) {
  const Manifest& manifest = session.registry().plugin(plugin).manifest;
  const auto model = std::ranges::find(manifest.components, "model", &ComponentInfo::kind);
  if (model == manifest.components.end()) return nullptr;
  Json entry = member(manifest.recipe, "model");
  if (member(entry, "use") != model->name) entry = {{"use", model->name}};
  return Model(session, entry, model->description).state().parameter_count();
}

}  // namespace toolkit
