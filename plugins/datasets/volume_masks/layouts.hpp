// The two ways in which the files may be laid out.
#pragma once

#include "common/dicom/patient_folders.hpp"
#include "common/volumes/volume_dataset.hpp"

namespace volume_masks {

namespace fs = common::fs;

struct FoundCase {
  std::string split;
  common::VolumeCase entry;
  /// Its RTSTRUCT and SEG files, if the entry has no label volume.
  std::vector<fs::path> label_objects{};
  std::set<std::string> frames_of_reference{};  ///< The scan's, if that is DICOM.
};

bool has_known_layout(const fs::path& root);

/// From images/ and labels/, or else from patients' folders. What is left out is reported.
/// Throws if that is everything.
std::vector<FoundCase> find_cases(const fs::path& root);

}  // namespace volume_masks
