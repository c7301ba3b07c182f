// Which series a label object is of. The UIDs here are for comparing, never to be shown or stored.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/files/pairs.hpp"

namespace common::dicom {

/// A series, or a label object and the series that it refers to. What is not said is left out.
struct Reference {
  fs::path path;  ///< A series' folder, or a label object's file.
  std::set<std::string> series;
  std::set<std::string> frames_of_reference;
};

struct Contents {
  std::vector<Reference> series;
  std::vector<Reference> label_objects;
};

/// Whether a file has the suffix of DICOM, or has its mark and no suffix of another format.
bool is_dicom_file(const fs::path& file);

/// What a folder holds, with the folders up to `depth` levels below it; or what one file is. Files
/// that cannot be told are passed over.
Contents contents_of(const fs::path& path, int depth = 0);

/// The label objects in a folder that holds no scan, by their names without ".dcm", ".seg.dcm" or
/// ".rtstruct.dcm". Of several with one stem, the first is kept.
ByStem label_objects_by_stem(const fs::path& folder);
std::string label_object_stem(const fs::path& file);

/// Unless both name frames of reference, and none is the same.
bool may_share_space(const Reference& a, const Reference& b);
/// Whether it names series, and not that one.
bool refers_elsewhere(const Reference& label_object, const Reference& series);

/// Whether it refers to the series, or at least to its frame of reference: converters give a series
/// a new UID, and leave that.
bool may_be_of(const Reference& label_object, const Reference& series);

/// Of those that it may be of, one that it refers to, and then the one in the nearest folder.
/// Throws unless that leaves one.
const Reference& series_of(const Reference& label_object, const std::vector<Reference>& series);

}  // namespace common::dicom
