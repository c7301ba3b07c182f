#include "host/weights/foreign_folder.hpp"

#include "host/manifest/registry.hpp"
#include "host/plugin/kinds.hpp"
#include "host/recipe/recipe.hpp"
#include "host/weights/run_layout.hpp"

namespace toolkit {
namespace {

class FolderImporter : public Importer {
 public:
  using Importer::Importer;

  /// Its recipe has only the keys that the importer sets.
  Checkpoint open(const Json& documents, const Tensors& tensors) const {
    const auto table = extension<tk_folder>(TK_FOLDER_EXTENSION, &tk_folder::open);
    if (!table) throw InputError("{} lists a folder, but lacks {}", label(), TK_FOLDER_EXTENSION);
    Record record;
    for (const auto& [name, tensor] : tensors) record.fields.push_back({name, tensor});
    Json found = Json::object();
    invoke(call(), table->open, to_node(documents), &record, to_node(found));
    Checkpoint checkpoint{found["recipe"], found["description"], {}, {}};
    for (const Field& field : record.fields) checkpoint.model[field.name] = field.tensor;
    return checkpoint;
  }
};

/// The weights would otherwise be taken for those of a network that differs from theirs.
void require_exact_fit(Session& session, const Checkpoint& checkpoint) {
  const Model model(session, checkpoint.recipe["model"], checkpoint.description);
  Tensors left = checkpoint.model;
  Strings faults;
  for (const Slot& slot : model.state().slots()) {
    const auto found = left.extract(slot.name);
    if (slot.name.ends_with(".num_batches_tracked")) continue;
    if (!found) {
      faults.push_back(slot.name + " is missing");
    } else if (found.mapped().sizes() != slot.shape) {
      faults.push_back(c10::str(slot.name, " is ", found.mapped().sizes(), " and not ",
                                at::IntArrayRef(slot.shape)));
    }
  }
  for (const auto& [name, tensor] : left) {
    if (!name.ends_with(".num_batches_tracked")) faults.push_back(name + " is left over");
  }
  if (!faults.empty())
    throw InputError("its weights do not fit its configuration: {}", join_some(faults));
}

Checkpoint open_with(Session& session, const ComponentInfo& importer, const fs::path& folder) {
  const FolderLayout& layout = importer.folder;
  Json documents = Json::object();
  for (const std::string& name : layout.documents) {
    if (is_present(folder / name))
      documents[name] = parse_json(read_text(folder / name), folder / name);
  }
  const auto weights = std::ranges::find_if(
      layout.weights, [&](const std::string& name) { return is_present(folder / name); });
  if (weights == layout.weights.end())
    throw InputError("{}: it has no {}", folder.string(), join(layout.weights, " or "));
  const Tensors tensors = load_checkpoint_or_weights(folder / *weights).model;
  try {
    Checkpoint checkpoint = FolderImporter(session, importer.name).open(documents, tensors);
    const Registry& registry = session.registry();
    const Json& own = registry.plugin(to_display(checkpoint.recipe["plugin"])).manifest.recipe;
    checkpoint.recipe = Recipe(overlay(own, checkpoint.recipe), registry).to_store();
    require_exact_fit(session, checkpoint);
    return checkpoint;
  } catch (const InputError& error) {
    throw InputError("{}: {}", folder.string(), error.what());
  }
}

}  // namespace

Checkpoint load_foreign_folder(Session& session, const fs::path& folder) {
  Strings marks{run_layout::kLast};
  for (const ComponentInfo* importer : session.registry().components("importer")) {
    if (importer->folder.documents.empty()) continue;
    marks.push_back(importer->folder.documents.front());
    if (is_present(folder / marks.back())) return open_with(session, *importer, folder);
  }
  throw InputError("{}: it is no run's folder, as it has no {}; name a file in it", folder.string(),
                   join(marks, " or "));
}

}  // namespace toolkit
