#include "host/infer/filters.hpp"

#include "host/base/error.hpp"

namespace toolkit {

Recipe with_prediction_filters(const Recipe& recipe, const Json& user, const Registry& registry) {
  Json tree = recipe.tree();
  for (const auto& [name, value] : recipe.at("predict").items()) {
    if (value.is_null() || value == Json::array()) continue;
    bool taken = name == "score_threshold" && !recipe.text("detector.source").empty();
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

}  // namespace toolkit
