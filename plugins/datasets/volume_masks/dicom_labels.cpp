#include "dicom_labels.hpp"

#include "common/dicom/structure_masks.hpp"
#include "common/files/names.hpp"

namespace volume_masks {
namespace {

using common::Labels;
using common::dicom::LabelObject;

/// A structure set may hold the ROIs of several registered scans.
LabelObject own_structures(const FoundCase& found, const fs::path& file, bool by_names) {
  LabelObject object = common::dicom::read_label_object(file, by_names);
  std::erase_if(object.structures, [&](const common::dicom::Structure& structure) {
    return !found.frames_of_reference.empty() && !structure.frame_of_reference.empty() &&
           !found.frames_of_reference.contains(structure.frame_of_reference);
  });
  return object;
}

void add_found_classes(const std::vector<FoundCase>& cases, bool by_names, Labels& labels) {
  std::string first_error;
  for (const FoundCase& found : cases) {
    for (const fs::path& file : found.label_objects) {
      try {
        add_classes(own_structures(found, file, by_names), labels);
      } catch (const tk::BadInput& error) {
        // It is reported when its sample is read.
        if (first_error.empty()) first_error = error.what();
      }
    }
  }
  if (labels.classes.empty() && !first_error.empty()) throw tk::BadInput(first_error);
}

/// Structures have no values of their own, so a result's are those of the list.
Labels chosen_classes(const common::MaskHints& hints, const std::optional<Labels>& listed,
                      const fs::path& root) {
  if (hints.remembered) return *hints.remembered;
  const std::vector<std::string> names =
      hints.classes.empty() && listed ? listed->names() : hints.classes;
  if (listed && listed->classes[0].value && listed->names() == names) return *listed;
  return Labels::of_values({}, names, std::nullopt, root);
}

}  // namespace

Labels classes_of(const std::vector<FoundCase>& cases, const common::MaskHints& hints,
                  const fs::path& root) {
  std::vector<fs::path> volumes;
  for (const FoundCase& found : cases) {
    if (found.label_objects.empty()) volumes.push_back(found.entry.labels);
  }
  const std::optional<Labels> listed = Labels::listed_in(root);
  const bool are_chosen = listed || !hints.classes.empty();
  if (volumes.empty() && are_chosen) return chosen_classes(hints, listed, root);
  Labels labels = volumes.empty() ? Labels() : volume_labels(hints, root, volumes);
  if (volumes.size() == cases.size() || are_chosen) return labels;

  if (hints.segment_names && std::ranges::any_of(labels.names(), common::is_mere_number)) {
    throw tk::BadInput(root.string(), ": the RTSTRUCT and SEG files name their classes, and ",
                       volumes[0].filename().string(),
                       " does not; list the classes in classes.txt");
  }
  add_found_classes(cases, hints.segment_names, labels);
  if (labels.classes.empty())
    throw tk::BadInput(root.string(),
                       ": no RTSTRUCT or SEG holds a structure with a closed contour");
  if (labels.classes.size() >= common::kIgnored) {
    throw tk::BadInput(root.string(), ": its structures have ", labels.classes.size(),
                       " different names; list those to train on in classes.txt");
  }
  return volumes.empty() ? Labels::of_values({}, labels.names(), std::nullopt, root) : labels;
}

void add_dicom_labels(const FoundCase& found, bool by_names, const Labels& labels,
                      tk::Record& sample) {
  const fs::path& first = found.label_objects.at(0);
  const std::optional<common::Matrix> to_world = common::world_of(sample);
  if (!to_world) {
    throw tk::BadInput(first.string(), ": its structures are in millimetres, and ",
                       sample.text("path"),
                       " does not say where it lies; use the DICOM series instead");
  }
  std::vector<LabelObject> objects;
  objects.reserve(found.label_objects.size());
  for (const fs::path& file : found.label_objects)
    objects.push_back(own_structures(found, file, by_names));
  const auto warn = [](const fs::path& file, const std::string& message) {
    tk::report_problem(TK_WARNING, file, message);
  };
  const auto [mask, annotated] =
      mask_of(objects, labels, {*to_world, common::extent_of(sample["image"])}, warn);

  std::vector<std::string> missing;
  for (size_t k = 0; k < annotated.size(); ++k) {
    if (annotated[k] == 0) missing.push_back("'" + labels.classes[k].name + "'");
  }
  if (missing.size() == annotated.size()) {
    throw tk::BadInput(first.string(), ": it has none of the classes (", common::some_of(missing),
                       ") among its structures (", structure_names(objects),
                       "); rename one, or add it to them");
  }
  if (!missing.empty())
    warn(first, "it lacks " + common::some_of(missing) + ", which counts as not annotated here");
  sample.set("mask", mask, TK_ROLE_MASK, TK_BATCH_STACK);
  sample.set("annotated", tk::Tensor::from(annotated), TK_ROLE_PLAIN, TK_BATCH_STACK);
  sample.set_text("mask_path", first);
}

}  // namespace volume_masks
