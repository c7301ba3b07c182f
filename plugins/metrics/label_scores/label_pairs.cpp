#include "label_pairs.hpp"

#include "common/dicom/patient_folders.hpp"
#include "common/masks/labels.hpp"

namespace label_scores {
namespace {

using common::ByStem;
using common::ScoredPair;

fs::path folder_above(const fs::path& folder) {
  return fs::absolute(folder / "..").lexically_normal();
}

/// Volumes beside a series and its label objects were converted from those, and count instead.
ByStem true_volumes(const fs::path& folder) {
  ByStem files = common::volumes_by_stem(folder);
  ByStem objects = common::dicom::label_objects_by_stem(folder);
  if (objects.empty()) return files;
  if (files.empty() || common::dicom::contents_of(folder, 1).series.empty()) files.merge(objects);
  return files;
}

/// A result may have been saved in several formats, of which the plain volume counts.
ByStem predicted_volumes(const fs::path& folder) {
  ByStem files;
  ByStem slicers;
  for (const fs::path& file : common::files_in(folder, "")) {
    if (common::volume_suffix(file).empty()) continue;
    ByStem& kind = common::lowercase(file).ends_with(".seg.nrrd") ? slicers : files;
    if (!kind.emplace(common::volume_stem(file), file).second)
      return common::volumes_by_stem(folder);
  }
  files.merge(slicers);
  files.merge(common::dicom::label_objects_by_stem(folder));
  return files;
}

/// Empty unless some prediction is named for a series in a patient's folder.
std::vector<ScoredPair> pair_with_patients(const fs::path& root, const fs::path& predictions) {
  if (!common::dicom::PatientFolders::may_be_in(root)) return {};
  const common::dicom::PatientFolders patients(root);
  std::vector<ScoredPair> pairs;
  std::string fault = patients.faults.empty() ? "" : patients.faults[0].second;
  for (const auto& [series, objects] : patients.cases) {
    const fs::path wanted = predictions / common::dicom::case_name(series.path, root);
    const ByStem found = predicted_volumes(wanted.parent_path());
    if (const auto own = found.find(wanted.filename()); own != found.end()) {
      pairs.push_back({objects[0].path, own->second});
    } else {
      fault = tk::concat(predictions.string(), ": it has no prediction for ", series.path.string());
    }
    if (objects.size() > 1) {
      fault = tk::concat(objects[0].path.string(), ": ", objects[1].path.filename().string(),
                         " is of the same series; give one of them as --truth");
    }
  }
  if (!pairs.empty() && !fault.empty()) throw tk::BadInput(fault);
  return pairs;
}

}  // namespace

LabelPairs::LabelPairs(const fs::path& truth, const fs::path& predictions) {
  if (fs::is_directory(truth) != fs::is_directory(predictions))
    throw tk::BadInput("--truth and --predictions must be two files, or two folders");
  if (!fs::is_directory(truth)) {
    files = {{truth, predictions}};
    are_volumes = !common::is_image_file(truth);
    root = fs::absolute(truth).parent_path();
    if (!common::Labels::listed_in(root) && common::Labels::listed_in(folder_above(root)))
      root = folder_above(root);
    return;
  }
  const fs::path folder = common::child_folder(truth, "mask")
                              .value_or(common::child_folder(truth, "label").value_or(truth));
  files = pair_with_patients(folder, predictions);
  root = !files.empty() && common::Labels::listed_in(folder) ? folder : folder_above(folder);
  if (!files.empty()) return;

  const auto holds = [&](const common::Lister& list) {
    return std::ranges::any_of(common::label_folders(folder, predictions),
                               [&](const fs::path& path) { return !list(path).empty(); });
  };
  are_volumes = holds(true_volumes);
  files = are_volumes
              ? common::pair_with_predictions(folder, predictions, true_volumes, predicted_volumes)
              : common::pair_with_predictions(folder, predictions, common::images_by_stem);
  if (files.empty())
    throw tk::BadInput(folder.string(), ": --truth needs a folder of label volumes or images");
}

}  // namespace label_scores
