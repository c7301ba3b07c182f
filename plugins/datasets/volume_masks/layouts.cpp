#include "layouts.hpp"

#include "common/volumes/case_table.hpp"

namespace volume_masks {
namespace {

namespace dicom = common::dicom;
using Splits = std::map<std::string, common::Pair>;

/// Without reading the other slices.
std::optional<dicom::Reference> first_series_in(const fs::path& folder) {
  for (const fs::path& file : common::files_in(folder, "")) {
    if (const dicom::Contents found = dicom::contents_of(file); !found.series.empty())
      return found.series[0];
  }
  return std::nullopt;
}

/// By case: the files CASE.dcm, and those in the folders CASE.
std::map<std::string, std::vector<dicom::Reference>> label_objects_in(const fs::path& folder) {
  std::map<std::string, std::vector<dicom::Reference>> by_case;
  for (const dicom::Reference& object : dicom::contents_of(folder, 1).label_objects) {
    const fs::path below = object.path.lexically_relative(folder);
    by_case[below.has_parent_path() ? below.parent_path().string()
                                    : dicom::label_object_stem(below)]
        .push_back(object);
  }
  return by_case;
}

/// images/CASE and labels/CASE look like the folders of a split, but hold one series and its
/// labels.
Splits without_cases(Splits splits, const fs::path& root) {
  std::optional<common::Pair> own;
  std::erase_if(splits, [&](const auto& split) {
    const auto& [images, labels] = split.second;
    const bool is_case = images.parent_path() == common::child_folder(root, "image") &&
                         !dicom::label_objects_by_stem(labels).empty() && first_series_in(images);
    if (is_case) own = {images.parent_path(), labels.parent_path()};
    return is_case;
  });
  if (own) splits.emplace("train", *own);
  return splits;
}

bool holds_volume_labels(const common::Pair& folders) {
  if (!common::volumes_by_stem(folders.mask).empty())
    return common::images_by_stem(folders.mask).empty();
  return !label_objects_in(folders.mask).empty() &&
         !common::volumes_by_stem(folders.image, true).empty();
}

Splits find_splits(const fs::path& root) {
  Splits splits = without_cases(common::find_split_pairs(root, {"label", "mask"}), root);
  std::erase_if(splits, [](const auto& split) { return !holds_volume_labels(split.second); });
  return splits;
}

struct Findings {
  std::vector<FoundCase> cases;
  std::string first_fault;

  void leave_out(const fs::path& file, const std::string& message) {
    tk::report_problem(TK_ERROR, file, message);
    if (first_fault.empty()) first_fault = message;
  }
};

void add_label_object(FoundCase& found, const dicom::Reference& object,
                      const dicom::Reference& series) {
  found.label_objects.push_back(object.path);
  found.frames_of_reference = series.frames_of_reference;
  if (!dicom::refers_elsewhere(object, series)) return;
  tk::report_problem(TK_WARNING, object.path,
                     tk::concat("it refers to another series than ", series.path.string(),
                                ", but is used with that since they share a frame of reference"));
}

/// False if they are of another scan.
bool add_label_objects(FoundCase& found, const std::vector<dicom::Reference>& objects,
                       Findings& findings) {
  const std::optional<dicom::Reference> series = first_series_in(found.entry.images[0]);
  for (const dicom::Reference& object : objects) {
    if (!series) {
      found.label_objects.push_back(object.path);
      continue;
    }
    try {
      const std::vector candidates{*series};
      add_label_object(found, object, series_of(object, candidates));
    } catch (const tk::BadInput& error) {
      findings.leave_out(object.path, error.what());
      return false;
    }
  }
  return true;
}

void add_paired_cases(const std::string& split, const common::Pair& folders, const fs::path& root,
                      Findings& findings) {
  common::ByStem labels = common::volumes_by_stem(folders.mask);
  std::map<fs::path, std::pair<std::string, std::vector<dicom::Reference>>> objects;
  for (const auto& [stem, own] : label_objects_in(folders.mask)) {
    if (labels.emplace(stem, own[0].path).second) {
      objects[own[0].path] = {stem, own};
    } else {
      tk::report_problem(TK_WARNING, own[0].path,
                         "it is passed over for " + labels[stem].filename().string());
    }
  }
  for (const auto& [image, file] :
       pair_by_stem(folders, common::volumes_by_stem(folders.image, true), labels)) {
    FoundCase found{split,
                    {image.lexically_relative(root), common::volume_stem(file), {image}, file}};
    if (const auto own = objects.find(file); own != objects.end()) {
      found.entry.stem = own->second.first;
      if (!add_label_objects(found, own->second.second, findings)) continue;
    }
    findings.cases.push_back(std::move(found));
  }
}

void add_patients(const std::string& split, const fs::path& folder, const fs::path& root,
                  Findings& findings) {
  const dicom::PatientFolders patients(folder);
  for (const auto& [file, message] : patients.faults) findings.leave_out(file, message);
  for (const fs::path& patient : patients.unlabelled)
    tk::report_problem(TK_WARNING, patient,
                       "no RTSTRUCT or SEG is of its series, so it is left out");
  for (const auto& [series, objects] : patients.cases) {
    FoundCase found{split,
                    {dicom::case_name(series.path, root),
                     dicom::case_name(series.path, folder),
                     {series.path}}};
    for (const dicom::Reference& object : objects) add_label_object(found, object, series);
    findings.cases.push_back(std::move(found));
  }
}

/// A dataset that was converted to another layout may keep its DICOM files within it.
bool is_converted(const fs::path& root) {
  const auto has_pictures = [](const auto& split) {
    return std::ranges::any_of(common::file_names_in(split.second.mask),
                               [](const std::string& name) { return common::is_image_file(name); });
  };
  return fs::exists(common::dataset_json_in(root)) ||
         std::ranges::any_of(common::find_split_pairs(root, {"label", "mask"}), has_pictures);
}

}  // namespace

bool has_known_layout(const fs::path& root) {
  if (!find_splits(root).empty()) return !common::has_case_table(common::dataset_json_in(root));
  return dicom::PatientFolders::may_be_in(root) && !is_converted(root);
}

std::vector<FoundCase> find_cases(const fs::path& root) {
  Findings findings;
  const Splits splits = find_splits(root);
  for (const auto& [split, folders] : splits) add_paired_cases(split, folders, root, findings);
  if (splits.empty()) {
    std::map<std::string, fs::path> folders = common::split_folders(root);
    if (folders.empty()) folders["train"] = root;
    for (const auto& [split, folder] : folders) add_patients(split, folder, root, findings);
  }
  if (!findings.cases.empty()) return findings.cases;
  if (!findings.first_fault.empty()) throw tk::BadInput(findings.first_fault);
  throw tk::BadInput(root.string(),
                     ": no volume or folder in an images/ has a volume of its name in labels/, and "
                     "no DICOM series has an RTSTRUCT or SEG");
}

}  // namespace volume_masks
