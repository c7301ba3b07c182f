#include "host/infer/prediction_options.hpp"

#include "host/base/error.hpp"
#include "host/manifest/registry.hpp"

namespace toolkit {
namespace {

/// Whether the user has set the option, now or, for a cap, when the network was trained.
bool is_users_option(const Recipe& recipe, const Json& user, const std::string& section,
                     const std::string& name, const Registry& registry) {
  if (member(user, section).contains(name)) return true;
  if (name != "max_detections") return false;
  const Json& entry = recipe.at(section);
  const Options& options =
      registry.component(section == "codec" ? "codec" : "writer", entry["use"]).options;
  return entry[name] != find_option(options, name)->default_value;
}

/// A filter that applies the threshold itself may want to see what scores a share of it.
double lowered_for_filters(const Recipe& recipe, double threshold) {
  double least = threshold;
  for (const Json& entry : recipe.entries("filters")) {
    if (!entry.contains("score_threshold") || !member(entry, "least_share").is_number()) continue;
    const Json& own = entry["score_threshold"];
    least = std::min(least, entry["least_share"].get<double>() *
                                (own.is_null() ? threshold : own.get<double>()));
  }
  return least;
}

}  // namespace

Recipe with_prediction_options(const Recipe& recipe, const Json& user, const Registry& registry) {
  Json tree = recipe.tree();
  for (const auto& [name, value] : recipe.at("predict").items()) {
    if (value.is_null() || value == Json::array()) continue;
    const bool asked = member(user, "predict").contains(name);
    bool taken = (name == "score_threshold" && !recipe.text("detector.source").empty()) ||
                 (name == "max_detections" && value == 0);
    for (const std::string section : {"codec", "writer", "overlay"}) {
      if (!tree[section].contains(name)) continue;
      // Whoever asks for a filter means the results, and not only their drawing.
      taken = taken || !asked || section != "overlay" || tree["writer"].is_null();
      if (asked || !is_users_option(recipe, user, section, name, registry))
        tree[section][name] =
            name == "score_threshold" ? Json(lowered_for_filters(recipe, value)) : value;
    }
    if (!taken) {
      throw InputError(
          "predict.{}: this network's codec and writer have no such option; leave it out", name);
    }
  }
  return {tree, registry};
}

Recipe with_detector_options(const Recipe& recipe, double threshold, const Registry& registry) {
  Json tree = recipe.tree();
  if (tree["codec"].contains("score_threshold")) tree["predict"]["score_threshold"] = threshold;
  tree["predict"]["classes"] = nullptr;
  return with_prediction_options({tree, registry}, {}, registry);
}

}  // namespace toolkit
