#include "host/weights/foreign_folder.hpp"

#include <fnmatch.h>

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
    checkpoint.previous = found.value("previous", "");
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

/// An importer's folder, and the place in it that the user named.
struct ForeignFolder {
  const ComponentInfo* importer;
  fs::path root;
  fs::path named;
};

bool matches(const std::string& pattern, const fs::path& folder) {
  return ::fnmatch(pattern.c_str(), folder.filename().c_str(), 0) == 0;
}

std::optional<ForeignFolder> locate(const Registry& registry, const fs::path& place) {
  const fs::path member = is_folder(place)
                              ? fs::weakly_canonical(place)
                              : fs::weakly_canonical(fs::absolute(place).parent_path());
  for (const ComponentInfo* importer : registry.components("importer")) {
    const FolderLayout& layout = importer->folder;
    if (layout.documents.empty()) continue;
    if (is_present(place / layout.documents.front())) return {{importer, place, place}};
    const auto is_member = [&](const std::string& pattern) { return matches(pattern, member); };
    if (std::ranges::any_of(layout.members, is_member) &&
        is_present(member.parent_path() / layout.documents.front()))
      return {{importer, member.parent_path(), place}};
  }
  return std::nullopt;
}

/// The folders that may hold weights.
std::vector<fs::path> member_folders(const ForeignFolder& folder) {
  const Strings& patterns = folder.importer->folder.members;
  if (patterns.empty() || folder.named != folder.root) return {folder.named};
  std::vector<fs::path> members;
  for (const std::string& pattern : patterns) {
    for (const fs::path& entry : entries_of(folder.root)) {
      if (matches(pattern, entry) && is_folder(entry)) members.push_back(entry);
    }
    if (!members.empty()) break;
  }
  std::ranges::sort(members);
  return members;
}

/// All have the same name, so that no unfinished member joins finished ones.
std::vector<fs::path> weight_files(const ForeignFolder& folder) {
  if (!is_folder(folder.named)) return {folder.named};
  std::vector<fs::path> files;
  for (const std::string& name : folder.importer->folder.weights) {
    for (const fs::path& member : member_folders(folder)) {
      if (is_present(member / name)) files.push_back(member / name);
    }
    if (!files.empty()) break;
  }
  return files;
}

Checkpoint open_member(Session& session, const ForeignFolder& folder, const fs::path& file) {
  Json documents = Json::object();
  for (const std::string& name : folder.importer->folder.documents) {
    if (const fs::path path = folder.root / name; is_present(path))
      documents[name] = parse_json(read_text(path), path);
  }
  const Tensors tensors = load_weights_with_notes(file, documents["weights"]);
  try {
    Checkpoint checkpoint = FolderImporter(session, folder.importer->name).open(documents, tensors);
    const Registry& registry = session.registry();
    const Json& own = registry.plugin(to_display(checkpoint.recipe["plugin"])).manifest.recipe;
    checkpoint.recipe = Recipe(overlay(own, checkpoint.recipe), registry).to_store();
    require_exact_fit(session, checkpoint);
    return checkpoint;
  } catch (const InputError& error) {
    throw InputError("{}: {}", folder.named.string(), error.what());
  }
}

Checkpoint open_all(Session& session, const ForeignFolder& folder) {
  const FolderLayout& layout = folder.importer->folder;
  const std::vector<fs::path> files = weight_files(folder);
  if (files.empty()) {
    throw InputError("{}: it has no {}{}", folder.named.string(), join(layout.weights, " or "),
                     layout.members.empty() ? "" : " in a folder " + join(layout.members, " or "));
  }
  for (const fs::path& member :
       is_folder(folder.named) ? member_folders(folder) : std::vector<fs::path>()) {
    if (is_present(member / files[0].filename())) continue;
    session.log_once(Level::kWarning, fmt::format("{} has no {}, and is left out", member.string(),
                                                  files[0].filename().string()));
  }
  Checkpoint checkpoint = open_member(session, folder, files[0]);
  for (const fs::path& file : std::span(files).subspan(1)) {
    Checkpoint member = open_member(session, folder, file);
    if (member.recipe != checkpoint.recipe)
      throw InputError("{}: its settings are not those of {}", file.string(), files[0].string());
    checkpoint.members.push_back(std::move(member.model));
  }
  if (!checkpoint.previous.empty()) {
    const fs::path name = checkpoint.previous.filename();
    checkpoint.previous = fs::weakly_canonical(folder.root).parent_path() / name;
  }
  return checkpoint;
}

}  // namespace

bool is_foreign_folder(const Registry& registry, const fs::path& place) {
  const auto folder = is_present(place) ? locate(registry, place) : std::nullopt;
  return folder && !weight_files(*folder).empty();
}

Checkpoint load_foreign_folder(Session& session, const fs::path& folder) {
  const Registry& registry = session.registry();
  if (const auto found = locate(registry, folder)) return open_all(session, *found);
  Strings within;
  for (const fs::path& entry : entries_of(folder)) {
    if (is_folder(entry) && is_foreign_folder(registry, entry)) within.push_back(entry);
  }
  std::ranges::sort(within);
  if (!within.empty())
    throw InputError("{}: name one of the networks in it: {}", folder.string(), join_some(within));
  Strings marks{run_layout::kLast};
  for (const ComponentInfo* importer : registry.components("importer")) {
    if (!importer->folder.documents.empty()) marks.push_back(importer->folder.documents.front());
  }
  throw InputError("{}: it is no run's folder, as it has no {}; name a file in it", folder.string(),
                   join(marks, " or "));
}

}  // namespace toolkit
