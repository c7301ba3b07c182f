#include "host/infer/jobs.hpp"

#include "host/data/open.hpp"
#include "host/infer/evaluation.hpp"
#include "host/infer/inference.hpp"
#include "host/infer/inputs.hpp"
#include "host/loader/registry.hpp"
#include "host/report/scores.hpp"
#include "host/train/run_folder.hpp"
#include "host/weights/checkpoint.hpp"
#include "host/weights/load.hpp"

namespace toolkit {
namespace {

struct Trained {
  std::string origin;
  Checkpoint checkpoint;
  Json tree;  ///< The recipe with the user's changes, still to be resolved.
};

Trained open_trained(const Session& session, const NetworkSource& source) {
  Trained trained;
  Json user = source.user;
  if (source.checkpoint.empty()) {
    trained.origin = to_display(member(user, "weights"));
    trained.checkpoint = load_checkpoint_or_weights(trained.origin);
    trained.tree = session.registry().plugin(source.plugin).manifest.recipe;
    if (member(trained.checkpoint.recipe, "plugin") == source.plugin) {
      trained.tree = trained.checkpoint.recipe;
    }
  } else {
    const bool is_run = fs::is_directory(source.checkpoint);
    trained.origin = (is_run ? source.checkpoint / RunFolder::kBest : source.checkpoint).string();
    trained.checkpoint = load_checkpoint(trained.origin);
    trained.tree = trained.checkpoint.recipe;
  }
  // These were about the machine and the data of the training run.
  for (const char* key : {"threads", "device", "device_index"}) trained.tree.erase(key);
  trained.tree["data"]["skip_bad"] = false;
  const Json& path = member(member(user, "data"), "path");
  if (!path.is_null() && !fs::exists(to_display(path))) {
    throw InputError("{}: no such file or folder; check --data", to_display(path));
  }
  std::error_code gone;
  if (!path.is_null() &&
      !fs::equivalent(to_display(path), to_display(trained.tree["data"]["path"]), gone)) {
    trained.tree.erase("dataset");
  }
  // A dataset lists its classes as the network does, or refuses.
  if (const Json& classes = member(trained.checkpoint.description, "classes"); classes.is_array()) {
    trained.tree["data"]["classes"] = classes;
  }
  trained.tree = overlay(trained.tree, user);
  return trained;
}

void load_into(Network& network, const Trained& trained, Reporter& reporter) {
  network.model().state().initialize(0);
  load_weights(network.model().state(), trained.checkpoint.model, Coverage::kWhole, trained.origin,
               reporter);
}

class Silence : public Reporter {
  void log(Level /*level*/, const std::string& /*message*/) override {}
  void progress(const Progress& /*progress*/) override {}
};

/// What the run validated on, if `dataset` is still the one that it trained on.
std::optional<Subset> own_validation(const Dataset& dataset, const Recipe& recipe,
                                     const Checkpoint& checkpoint) try {
  Silence silence;
  SplitPlan plan = plan_splits(dataset, recipe, silence);
  if (plan.val.size() == 0 || member(checkpoint.progress, "samples") != plan.fingerprint()) {
    return std::nullopt;
  }
  return std::move(plan.val);
} catch (const InputError&) {
  return std::nullopt;
}

Subset choose_subset(const Dataset& dataset, const Recipe& recipe, const Checkpoint& checkpoint,
                     const std::string& split) {
  const Strings splits = dataset.splits();
  const auto has = [&](const char* name) { return std::ranges::count(splits, name) != 0; };
  if (split.empty() || (split == "val" && !has("val"))) {
    if (std::optional<Subset> own = own_validation(dataset, recipe, checkpoint))
      return std::move(*own);
  }
  if (!split.empty()) return whole_split(dataset, split);
  for (const char* name : {"val", "test"}) {
    if (has(name)) return whole_split(dataset, name);
  }
  if (splits.size() != 1)
    throw InputError("choose with --split; the dataset has: {}", join(splits));
  return whole_split(dataset, splits.front());
}

std::vector<Json> writer_entries(const Recipe& recipe, const OutputRequest& output) {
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

/// Hands each key under `predict` to the components that have an option of its name.
Recipe with_prediction_filters(const Recipe& recipe, const Registry& registry) {
  Json tree = recipe.tree();
  for (const auto& [name, value] : recipe.at("predict").items()) {
    if (value.is_null() || value == Json::array()) continue;
    if (!tree["codec"].contains(name))
      throw InputError("predict.{}: the codec has no such option", name);
    for (const char* section : {"codec", "overlay"}) {
      if (tree[section].contains(name)) tree[section][name] = value;
    }
  }
  return {tree, registry};
}

}  // namespace

Json evaluate(Session& session, const NetworkSource& source, const std::string& split,
              const OutputRequest& output) {
  const Registry& registry = session.registry();
  const Trained trained = open_trained(session, source);
  const Recipe recipe = with_dataset(session, claim_compute({trained.tree, registry}, registry));
  const auto dataset = open_dataset(session, recipe);
  settle_problems(session, recipe.get<bool>("data.skip_bad"));
  const Subset subset = choose_subset(*dataset, recipe, trained.checkpoint, split);

  Network network(session, recipe, dataset->description());
  load_into(network, trained, session.reporter());
  std::optional<Outputs> outputs;
  if (!output.folder.empty()) {
    outputs.emplace(session, writer_entries(recipe, output), network.model().description(),
                    output.folder);
  }
  const bool held_out = subset.size() < dataset->size(subset.split);
  session.reporter().info("Scoring {} samples {} '{}'", subset.size(),
                          held_out ? "that training held out of" : "of", subset.split);
  Json scores =
      Evaluation(session, recipe, network, *dataset).score(subset, outputs ? &*outputs : nullptr);
  if (outputs) outputs->finish();
  scores["split"] = held_out ? "val" : subset.split;
  return scores;
}

Json score_files(Session& session, const Json& metric, const fs::path& truth,
                 const fs::path& predictions) {
  Json scores{{"metrics", Json::object()}};
  add_results(scores, Metric(session, metric, Json::object()).score_files(truth, predictions));
  return scores;
}

Json predict(Session& session, const NetworkSource& source, const std::vector<fs::path>& inputs,
             const OutputRequest& output) {
  const Registry& registry = session.registry();
  const std::vector<InputFile> files = find_inputs(session, inputs, output.folder);
  const Trained trained = open_trained(session, source);
  const Recipe recipe =
      with_prediction_filters(claim_compute({trained.tree, registry}, registry), registry);
  Json description = trained.checkpoint.description;
  if (description.is_null()) {
    description = registry.component("model", recipe.text("model.use")).description;
  }
  description.update(initial_description(recipe));

  Network network(session, recipe, description);
  load_into(network, trained, session.reporter());
  Outputs outputs(session, writer_entries(recipe, output), network.model().description(),
                  output.folder);

  Strings failures(files.size());
  int64_t predicted = 0;
  const auto load = [&](int64_t index) -> std::optional<Record> {
    const InputFile& file = files[index];
    try {
      Record record = session.read({sizeof(tk_source), file.path.c_str(), nullptr, 0});
      record.texts["name"] = file.name.string();
      record.texts["stem"] = fs::path(file.name).replace_extension().string();
      return record;
    } catch (const InputError& error) {
      failures[index] = error.what();
      return std::nullopt;
    }
  };
  run_inference(session, recipe, network,
                {.label = "Predicting",
                 .count = std::ssize(files),
                 .load = load,
                 .on_prediction = [&](const Record& record, const Record& prediction) {
                   outputs.write(record, prediction);
                   ++predicted;
                 }});
  outputs.finish();
  std::erase(failures, "");
  return {{"predicted", predicted}, {"failed", failures}};
}

Json count_parameters(Session& session, const std::string& plugin) {
  const Manifest& manifest = session.registry().plugin(plugin).manifest;
  const auto model = std::ranges::find(manifest.components, "model", &ComponentInfo::kind);
  if (model == manifest.components.end()) return nullptr;
  Json entry = member(manifest.recipe, "model");
  if (member(entry, "use") != model->name) entry = {{"use", model->name}};
  return Model(session, entry, model->description).state().parameter_count();
}

std::string plugin_of_checkpoint(const fs::path& path) {
  const fs::path file = fs::is_directory(path) ? path / RunFolder::kLast : path;
  return to_display(member(load_checkpoint(file).recipe, "plugin"));
}

}  // namespace toolkit
