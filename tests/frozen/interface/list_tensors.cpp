// Prints the name, type and shape of each tensor that a model declares, given its entry in a recipe
// of version 1.
#include <atomic>
#include <iostream>

#include "host/manifest/registry.hpp"
#include "host/plugin/kinds.hpp"
#include "host/recipe/migration.hpp"

int main(int argc, char** argv) {
  using namespace toolkit;
  if (argc != 2) return 2;
  const Registry registry(plugin_search_path({}));
  Silence silence;
  const std::atomic<bool> stop = false;
  Session session(registry, silence, stop);
  const Json entry = migrate_with_weights({{"model", Json::parse(argv[1])}}, "the entry")["model"];
  Model model(session, entry, registry.component("model", entry["use"]).description);
  for (const Slot& slot : model.state().slots()) {
    std::cout << slot.name << ' ' << c10::toString(slot.dtype) << ' ' << Json(slot.shape) << '\n';
  }
}
