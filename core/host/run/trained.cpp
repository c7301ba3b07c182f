#include "host/run/trained.hpp"

#include "host/data/open.hpp"
#include "host/manifest/registry.hpp"
#include "host/network/load.hpp"
#include "host/ops/device.hpp"
#include "host/recipe/places.hpp"
#include "host/recipe/training_crop.hpp"
#include "host/run/as_trained.hpp"
#include "host/run/fallback.hpp"
#include "host/weights/foreign.hpp"
#include "host/weights/foreign_folder.hpp"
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

/// All that decides what a network's outputs mean.
Json prediction_settings(const TrainedNetwork& trained) {
  Json settings = trained.recipe().entries("transforms");
  std::erase_if(settings.get_ref<Json::array_t&>(),
                [](const Json& entry) { return entry["when"] == "train"; });
  for (const char* key : {"model", "codec", "input_size", "eval.mirror_axes", "eval.mirror_order"})
    settings.push_back(trained.recipe().at(key));
  const Json description = trained.description();
  for (const char* key : {"statistics", "pixel_range", "channels", "axes"})
    settings.push_back(member(description, key));
  settings.push_back(training_crop(trained.recipe()));
  settings.push_back(trained.checkpoint().previous.string());
  return settings;
}

/// Turns on the codec's options that the request implies.
Recipe with_codec_switches(Session& session, const Recipe& recipe, bool probabilities) {
  Json tree = recipe.tree();
  if (probabilities && tree["codec"].contains("probabilities"))
    tree["codec"]["probabilities"] = true;
  if (recipe.get<bool>("eval.tta") && recipe.at("eval.mirror_axes").empty()) {
    if (tree["codec"].contains("flip_test")) {
      tree["codec"]["flip_test"] = true;
    } else {
      session.log_once(Level::kWarning,
                       "--tta changes nothing, since the network names no axes that it was trained "
                       "to have mirrored; --set eval.mirror_axes gives them");
    }
  }
  return {tree, session.registry()};
}

}  // namespace

Json shared_settings(const Json& user) {
  Json shared = Json::object();
  Strings keys = keys_with(Trait::kCompute);
  keys.insert(keys.end(),
              {"data.skip_bad", "eval.overlap", "eval.tta", "transforms.intensity.any_modality"});
  for (const std::string& key : keys) {
    if (const auto place = pointer_to(key); user.contains(place)) shared[place] = user.at(place);
  }
  return shared;
}

TrainedNetwork::TrainedNetwork(Session& session, const NetworkSource& source, Use use)
    : session_(session),
      source_(source),
      origin_(run_layout::weights_at(file_of(source, session.registry()))),
      checkpoint_(load_trained(session, source, origin_)),
      recipe_(claim_compute({merged_recipe(checkpoint_, origin_, source, use, session.registry()),
                             session.registry()},
                            session.registry())) {
  if (const std::string note = note_on_idle_gpu(recipe_); !note.empty())
    session.log_once(Level::kInfo, note);
  if (source.averaged) take_average(checkpoint_, origin_);
  if (const fs::path& previous = checkpoint_.previous; !previous.empty()) {
    if (!is_folder(previous)) {
      throw InputError("{}: it is a cascade's second stage, and needs the first beside it, as {}",
                       origin_, previous.string());
    }
    previous_stage_ = {previous, "", shared_settings(source.user)};
  }
  join_others(source);
  recipe_ = with_codec_switches(session, recipe_, source.probabilities || !partners_.empty());
}

void TrainedNetwork::join_others(const NetworkSource& source) {
  shares_split_ = checkpoint_.members.empty();
  if (source.others.empty()) return;
  // Without the user's other settings, which then hold for all members.
  const Json settings =
      prediction_settings({session_, {origin_, "", shared_settings(source.user)}});
  std::vector<Tensors> members;
  bool are_alike = true;
  for (const fs::path& path : source.others) {
    const TrainedNetwork other(session_, {path, "", shared_settings(source.user), source.averaged});
    if (member(other.description(), "classes") != member(description(), "classes")) {
      throw InputError("{}: its classes are not those of {}, so they make no ensemble",
                       other.origin_, origin_);
    }
    are_alike = are_alike && prediction_settings(other) == settings;
    shares_split_ =
        shares_split_ && other.shares_split_ &&
        member(other.checkpoint_.progress, "samples") == member(checkpoint_.progress, "samples");
    members.push_back(other.checkpoint_.model);
    members.insert(members.end(), other.checkpoint_.members.begin(),
                   other.checkpoint_.members.end());
    partners_.push_back({.checkpoint = path,
                         .plugin = "",
                         .user = shared_settings(source.user),
                         .averaged = source.averaged,
                         .probabilities = true});
  }
  if (!are_alike) return;
  partners_.clear();
  checkpoint_.calibration.clear();  // It knows nothing of the others.
  std::ranges::move(members, std::back_inserter(checkpoint_.members));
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
  fill(model, std::exchange(checkpoint_.model, {}));
}

void TrainedNetwork::move_into(Network& network) {
  move_into(network.model());
  network.finish_weights(calibration_);
  move_members_into([&]() -> Model& { return network.add_member(session_, recipe_); });
}

void TrainedNetwork::move_members_into(const std::function<Model&()>& add_member) {
  if (checkpoint_.members.empty()) return;
  session_.reporter().info("Averaging an ensemble of {} networks", checkpoint_.members.size() + 1);
  for (Tensors& weights : checkpoint_.members) fill(add_member(), std::exchange(weights, {}));
  checkpoint_.members.clear();
}

void TrainedNetwork::fill(Model& model, Tensors weights) const {
  model.state().place_on(device_of(recipe_));
  model.state().initialize(std::nullopt);
  lend_memory(weights, model.state());
  load_weights(model.state(), weights, Coverage::kWhole, origin_, model.session().reporter());
}

std::vector<Json> TrainedNetwork::writers(const Recipe& recipe, const OutputRequest& output,
                                          const Registry& registry) {
  std::vector<Json> entries;
  if (!recipe.at("writer").is_null()) entries.push_back(recipe.at("writer"));
  for (const std::string& format : output.formats) {
    Json& entry = entries.emplace_back(Json{{"use", format}});
    // Scoring keeps what is too unlikely to be a result.
    if (const Json& threshold = recipe.at("predict.score_threshold");
        threshold.is_number() &&
        find_option(registry.component("writer", format).options, "score_threshold") != nullptr)
      entry["score_threshold"] = threshold;
  }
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

bool is_trained_network(const Registry& registry, const fs::path& place) {
  return is_present(place) && (run_layout::weights_at(place).extension() == ".safetensors" ||
                               is_foreign_folder(registry, place));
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
