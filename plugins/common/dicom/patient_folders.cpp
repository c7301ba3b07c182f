#include "common/dicom/patient_folders.hpp"

#include <algorithm>

#include "toolkit/sdk/context.hpp"

namespace common::dicom {
namespace {

/// Below a patient's folder: a study's, a series', and one to spare.
constexpr int kPatientDepth = 3;
/// A search ends once it has passed this many folders and files without a DICOM file among them.
constexpr size_t kMostOtherEntries = 1000;

class Search {
 public:
  bool finds_both(const fs::path& folder, int depth) {
    const std::vector<std::string> names = file_names_in(folder);
    for (const std::string& name : names) {
      const Contents file = contents_of(folder / name);
      has_series_ = has_series_ || !file.series.empty();
      has_labels_ = has_labels_ || !file.label_objects.empty();
      if (has_series_ && has_labels_) return true;
      if (gives_up()) return false;
    }
    if (depth == 0 || gives_up()) return false;
    return std::ranges::any_of(folders_in(folder), [&](const fs::path& child) {
      return !gives_up() && finds_both(child, depth - 1);
    });
  }

 private:
  bool gives_up() { return !has_series_ && !has_labels_ && ++passed_ > kMostOtherEntries; }

  bool has_series_ = false;
  bool has_labels_ = false;
  size_t passed_ = 0;
};

}  // namespace

PatientFolders::PatientFolders(const fs::path& root) {
  const auto add = [&](const Reference& object, const std::vector<Reference>& candidates) {
    try {
      const Reference& series = series_of(object, candidates);
      const auto known = std::ranges::find(
          cases, series.path, [](const LabelledSeries& entry) { return entry.series.path; });
      (known != cases.end() ? *known : cases.emplace_back(LabelledSeries{series, {}}))
          .label_objects.push_back(object);
    } catch (const tk::BadInput& error) {
      faults.emplace_back(object.path, error.what());
    }
  };

  // A label object with no series in its folder may be of any, as when `root` is one patient's.
  Contents loose = contents_of(root);
  std::map<fs::path, std::vector<Reference>> without_labels;
  for (const fs::path& folder : folders_in(root)) {
    const Contents own = contents_of(folder, kPatientDepth);
    loose.series.insert(loose.series.end(), own.series.begin(), own.series.end());
    if (own.label_objects.empty() && !own.series.empty()) without_labels[folder] = own.series;
    for (const Reference& object : own.label_objects)
      own.series.empty() ? loose.label_objects.push_back(object) : add(object, own.series);
  }
  for (const Reference& object : loose.label_objects) add(object, loose.series);

  std::set<fs::path> labelled;
  for (const LabelledSeries& entry : cases) labelled.insert(entry.series.path);
  for (const auto& [folder, series] : without_labels) {
    const auto is_labelled = [&](const Reference& scan) { return labelled.contains(scan.path); };
    if (std::ranges::none_of(series, is_labelled)) unlabelled.push_back(folder);
  }
}

bool PatientFolders::may_be_in(const fs::path& root) {
  // The folders of splits are one level more.
  return Search().finds_both(root, kPatientDepth + (split_folders(root).empty() ? 1 : 2));
}

fs::path case_name(const fs::path& series, const fs::path& root) {
  const fs::path name = series.lexically_relative(root);
  return name == "." ? (fs::absolute(root) / "").lexically_normal().parent_path().filename() : name;
}

}  // namespace common::dicom
