#include "toolkit/sdk.hpp"

namespace {

struct Importer {
  /// A value of the wrong kind is refused by `as`, which names its place.
  void convert(const tk::Node& document, const tk::NodeWriter& recipe) const {
    recipe.set("plugin", document["NETWORK"].as<std::string>());
    recipe["optimizer"].set("lr", document["SOLVER"]["RATE"].as<double>());
    recipe["train"].set("epochs", document["SOLVER"]["EPOCHS"].as<int64_t>());
  }
};

}  // namespace

TK_PLUGIN(tk::importer<Importer>("my_plugin"))
