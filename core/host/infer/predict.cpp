#include "host/infer/inference.hpp"
#include "host/infer/outputs.hpp"
#include "host/infer/sources.hpp"
#include "host/infer/trained.hpp"

namespace toolkit {
namespace {

/// Hands each key under `predict` to the components that have an option of its name, except that
/// one of the plugin's does not replace one of the user's.
Recipe with_prediction_filters(const Recipe& recipe, const Json& user, const Registry& registry) {
  Json tree = recipe.tree();
  for (const auto& [name, value] : recipe.at("predict").items()) {
    if (value.is_null() || value == Json::array()) continue;
    bool taken = false;
    for (const char* section : {"codec", "writer", "overlay"}) {
      if (!tree[section].contains(name)) continue;
      taken = true;
      if (member(user, "predict").contains(name) || !member(user, section).contains(name))
        tree[section][name] = value;
    }
    if (!taken)
      throw InputError("predict.{}: this network's codec and writers have no such option", name);
  }
  return {tree, registry};
}

}  // namespace

Json predict(Session& session, const NetworkSource& source, const std::vector<fs::path>& inputs,
             const OutputRequest& output) {
  const TrainedNetwork trained(session, source);
  std::vector<InputFile> files = find_inputs(
      inputs, output.folder, Sources::readable(session, trained.description()), session.reporter());
  const Recipe recipe = with_prediction_filters(trained.recipe(), source.user, session.registry());
  Network network(session, recipe, trained.description());
  trained.load_into(network.model());
  Outputs outputs(session, TrainedNetwork::writers(recipe, output), network.model().description(),
                  output.folder);

  const Sources sources(session, std::move(files), network.model().description());
  Strings failures(sources.size());
  int64_t predicted = 0;
  const auto load = [&](int64_t index) -> std::optional<Record> {
    try {
      return sources.read(index);
    } catch (const InputError& error) {
      failures[index] = error.what();
      return std::nullopt;
    }
  };
  run_inference(session, recipe, network,
                {.label = "Predicting",
                 .count = sources.size(),
                 .load = load,
                 .on_prediction = [&](const Record& record, const Record& prediction) {
                   outputs.write(record, prediction);
                   ++predicted;
                 }});
  // An empty result is not worth replacing an earlier one.
  if (predicted > 0) outputs.finish();
  std::erase(failures, "");
  return {{"predicted", predicted}, {"failed", failures}};
}

}  // namespace toolkit
