#include "host/weights/foreign.hpp"

#include <fstream>

#include "host/manifest/registry.hpp"
#include "host/plugin/kinds.hpp"
#include "host/recipe/recipe.hpp"
#include "host/weights/foreign_folder.hpp"
#include "host/weights/pytorch.hpp"
#include "host/weights/run_layout.hpp"

namespace toolkit {
namespace {

class WeightsImporter : public Importer {
 public:
  using Importer::Importer;

  /// Its recipe has only the keys that the importer sets.
  Checkpoint read(const fs::path& path) const {
    const auto table = extension<tk_weights>(TK_WEIGHTS_EXTENSION, &tk_weights::read);
    if (!table) throw InputError("{} lists suffixes, but lacks {}", label(), TK_WEIGHTS_EXTENSION);
    Record record;
    invoke(call(), table->read, path.c_str(), &record);

    Checkpoint checkpoint;
    Json shapes = Json::object();
    for (const Field& field : record.fields) {
      const bool is_training = field.name.find('/') != std::string::npos;
      (is_training ? checkpoint.training : checkpoint.model)[field.name] = field.tensor;
      shapes[field.name] = field.tensor.sizes().vec();
    }
    if (Json keys = convert(shapes); keys.contains("plugin")) checkpoint.recipe = std::move(keys);
    return checkpoint;
  }
};

/// A length of under 4 GiB in eight bytes, and then a JSON object.
bool starts_like_safetensors(const fs::path& path) {
  std::string start(9, ' ');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start.ends_with(std::string("\0\0\0\0{", 5));
}

const ComponentInfo* importer_by_suffix(const Registry& registry, const std::string& place) {
  for (const ComponentInfo* importer : registry.components("importer")) {
    if (importer->suffix_of(place) != nullptr) return importer;
  }
  return nullptr;
}

/// The host's own formats go by their contents, since programs share suffixes.
const ComponentInfo* importer_of(const Registry& registry, const fs::path& path) {
  const ComponentInfo* importer = importer_by_suffix(registry, path);
  if (importer == nullptr || !is_plain_file(path)) return nullptr;
  return is_pytorch_file(path) || starts_like_safetensors(path) ? nullptr : importer;
}

/// Any folder, which may turn out to be none; or a member's file, which its folder explains.
bool is_in_foreign_folder(const Registry& registry, const fs::path& path) {
  return is_folder(path) || (is_foreign_folder(registry, path) && is_pytorch_file(path));
}

}  // namespace

Checkpoint load_any_weights(Session& session, const fs::path& path) {
  if (is_in_foreign_folder(session.registry(), path)) return load_foreign_folder(session, path);
  const Registry& registry = session.registry();
  const ComponentInfo* importer = importer_of(registry, path);
  if (importer == nullptr) return load_checkpoint_or_weights(path);
  Checkpoint checkpoint = WeightsImporter(session, importer->name).read(path);
  if (Json& keys = checkpoint.recipe; !keys.is_null()) {
    const Json& own = registry.plugin(to_display(keys["plugin"])).manifest.recipe;
    keys = Recipe(overlay(own, keys), registry).tree();
  }
  return checkpoint;
}

Checkpoint load_any_checkpoint(Session& session, const fs::path& path) {
  if (is_in_foreign_folder(session.registry(), path)) return load_foreign_folder(session, path);
  const ComponentInfo* importer = importer_of(session.registry(), path);
  if (importer == nullptr) return load_checkpoint(path);
  Checkpoint checkpoint = load_any_weights(session, path);
  if (checkpoint.recipe.is_null()) {
    throw InputError(
        "{}: the importer '{}' knows no such network; use --plugin NAME --weights FILE",
        path.string(), importer->name);
  }
  return checkpoint;
}

Json with_imported_keys(Session& session, const Json& user) {
  const Json& weights = member(user, "weights");
  if (importer_by_suffix(session.registry(), to_display(weights)) == nullptr) return user;
  const fs::path file = run_layout::fetch_weights(session, to_display(weights));
  const ComponentInfo* importer = importer_of(session.registry(), file);
  if (importer == nullptr) return user;
  Json keys = WeightsImporter(session, importer->name).read(file).recipe;
  if (keys.is_object()) keys.erase("predict");  // A new run's results are its own.
  return member(keys, "plugin") == member(user, "plugin") ? overlay(keys, user) : user;
}

void refuse_to_resume_foreign(const Registry& registry, const fs::path& path) {
  if (!is_plain_file(path)) return;
  if (!is_pytorch_file(path) && importer_of(registry, path) == nullptr) return;
  throw InputError(
      "{}: --resume takes only this toolkit's checkpoints; to go on after epoch N of another "
      "program's run, use --plugin NAME --weights FILE --set train.epochs_done=N",
      path.string());
}

}  // namespace toolkit
