// Scans and their label objects as clinics export them: in a folder for each patient.
#pragma once

#include "common/dicom/references.hpp"

namespace common::dicom {

struct LabelledSeries {
  Reference series;
  std::vector<Reference> label_objects;
};

struct PatientFolders {
  /// `root` holds the patients' folders, or is one. Within each, the folders may be of any names.
  explicit PatientFolders(const fs::path& root);

  /// Whether there are a series and a label object below `root`. It gives up early on other data.
  static bool may_be_in(const fs::path& root);

  std::vector<LabelledSeries> cases;
  /// For each label object that belongs to no series, its file and the message that says why.
  std::vector<std::pair<fs::path, std::string>> faults;
  /// The patients' folders that hold a series, but no case.
  std::vector<fs::path> unlabelled;
};

/// A series' path below `root`, as prediction names it.
fs::path case_name(const fs::path& series, const fs::path& root);

}  // namespace common::dicom
