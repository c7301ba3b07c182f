#include "host/base/yaml.hpp"
#include "host/jobs/jobs.hpp"
#include "host/manifest/registry.hpp"
#include "host/plugin/kinds.hpp"

namespace toolkit {

Json import_config(Session& session, const fs::path& file) {
  const Json document = parse_yaml(read_text(file), file);
  Strings known;
  for (const ComponentInfo* importer : session.registry().components("importer")) {
    if (importer->keys.empty()) continue;  // It reads only weights.
    known.push_back(
        fmt::format("{}, with the keys {}", importer->name, join(importer->keys, " and ")));
    if (!std::ranges::all_of(importer->keys,
                             [&](const auto& key) { return document.contains(key); }))
      continue;
    try {
      return Importer(session, importer->name).convert(document);
    } catch (const InputError& error) {
      throw InputError("{}: {}", file.string(), error.what());
    }
  }
  throw InputError("{}: --cfg knows the files of {}; for a recipe, use --config", file.string(),
                   known.empty() ? "no program" : join(known, "; "));
}

}  // namespace toolkit
