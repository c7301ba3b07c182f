#include "host/weights/run_layout.hpp"

#include <algorithm>

#include "host/base/error.hpp"
#include "host/manifest/registry.hpp"
#include "host/storage/hub.hpp"
#include "host/storage/staging.hpp"
#include "host/weights/checkpoint.hpp"

namespace toolkit::run_layout {

bool is_own_name(const std::string& name) { return std::ranges::count(kOwnNames, name) != 0; }

std::optional<fs::path> of_checkpoint(const fs::path& file) {
  fs::path folder = fs::absolute(file).parent_path();
  if (folder.filename() == kCheckpoints || folder.filename() == kBestByClass)
    folder = folder.parent_path();
  if (!fs::exists(folder / kConfig)) return std::nullopt;
  return fs::proximate(folder);
}

fs::path config_of(const fs::path& checkpoint) {
  const std::optional<fs::path> run = of_checkpoint(checkpoint);
  return run ? *run / kConfig : fs::path();
}

fs::path weights_at(const fs::path& path) {
  if (!fs::exists(path)) {
    throw InputError("{}: no such file or folder; give a file of weights, or a run's folder",
                     path.string());
  }
  if (!fs::is_directory(path)) return path;
  for (const char* name : {kBest, kLast}) {
    if (fs::exists(path / name)) return path / name;
  }
  return path;
}

fs::path fetch_weights(Session& session, const std::string& place) {
  if (!place.starts_with(kHubPrefix)) return staged(session, place, {kBest, kLast});
  std::string cause = "no installed importer opens the hub's folders";
  for (const ComponentInfo* importer : session.registry().components("importer")) {
    if (importer->folder.documents.empty() || !importer->folder.members.empty()) continue;
    try {
      return fetch_hub_folder(session, session.registry(), place.substr(kHubPrefix.size()),
                              importer->folder, load_checkpoint_or_weights);
    } catch (const InputError& error) {
      cause = error.what();
    }
  }
  throw InputError("cannot get {}: {}", place, cause);
}

}  // namespace toolkit::run_layout
