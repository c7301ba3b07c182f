// Prints the name, type and shape of each tensor that a model declares at its defaults.
#include <atomic>
#include <iostream>

#include "host/components/kinds.hpp"
#include "host/loader/registry.hpp"

int main(int argc, char** argv) {
  using namespace toolkit;
  if (argc != 2) return 2;
  const Registry registry(plugin_search_path({}));
  Silence silence;
  const std::atomic<bool> stop = false;
  Session session(registry, silence, stop);
  Model model(session, registry.plugin(argv[1]).manifest.recipe.at("model"),
              registry.component("model", argv[1]).description);
  for (const Slot& slot : model.state().slots()) {
    std::cout << slot.name << ' ' << c10::toString(slot.dtype) << ' ' << Json(slot.shape) << '\n';
  }
}
