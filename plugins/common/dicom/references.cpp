#include "common/dicom/references.hpp"

#include <algorithm>

#include "common/dicom/file.hpp"
#include "common/files/names.hpp"
#include "toolkit/sdk/context.hpp"

namespace common::dicom {
namespace {

bool have_in_common(const std::set<std::string>& a, const std::set<std::string>& b) {
  return std::ranges::any_of(a, [&](const std::string& uid) { return b.contains(uid); });
}

Reference without_blanks(Reference reference) {
  reference.series.erase("");
  reference.frames_of_reference.erase("");
  return reference;
}

Reference references_in(const Item& root, const fs::path& file) {
  Reference found{file, {}, {}};
  for (const Item& series : root.items(kReferencedSeries))
    found.series.insert(series.text(kSeriesUid));
  for (const Item& frame : root.items(kReferencedFramesOfReference)) {
    for (const Item& study : frame.items(kRtReferencedStudies)) {
      for (const Item& series : study.items(kRtReferencedSeries))
        found.series.insert(series.text(kSeriesUid));
    }
  }
  for (const Item& roi : root.items(kStructureSetRois))
    found.frames_of_reference.insert(roi.text(kReferencedFrameOfReferenceUid));
  found = without_blanks(found);
  if (found.frames_of_reference.empty())
    found.frames_of_reference = {root.text(kFrameOfReferenceUid)};
  return without_blanks(found);
}

void add_file(const fs::path& file, Contents& contents) {
  const File header(file, kStructureSetRois);
  const Item& root = header.root();
  const std::string modality = root.text(kModality);
  if (modality == "SEG" || modality == "RTSTRUCT") {
    try {
      contents.label_objects.push_back(references_in(root, file));
    } catch (const gdcm::Exception&) {
      contents.label_objects.push_back({file, {}, {}});  // Reading it will tell of the damage.
    }
    return;
  }
  if (!root.has(kRows) || modality == "RTDOSE" || modality == "RTIMAGE") return;
  const Reference own = without_blanks(
      {file.parent_path(), {root.text(kSeriesUid)}, {root.text(kFrameOfReferenceUid)}});
  const auto is_same = [&](const Reference& other) {
    return other.series == own.series && other.path == own.path;
  };
  if (std::ranges::none_of(contents.series, is_same)) contents.series.push_back(own);
}

void add_folder(const fs::path& folder, int depth, Contents& contents) {
  for (const fs::path& file : files_in(folder, "")) {
    tk::throw_if_cancelled();
    if (is_dicom_file(file)) add_file(file, contents);
  }
  if (depth == 0) return;
  for (const fs::path& child : folders_in(folder)) add_folder(child, depth - 1, contents);
}

}  // namespace

bool is_dicom_file(const fs::path& file) {
  // A file that is named for its UID has a number for a suffix.
  const std::string suffix = lowercase(file.extension());
  const bool is_free = suffix.find_first_not_of(".0123456789") == std::string::npos;
  std::error_code absent;
  return (is_free || suffix == ".dcm" || suffix == ".ima" || suffix == ".dicom") &&
         file.filename() != "DICOMDIR" && fs::is_regular_file(file, absent) && is_dicom(file);
}

Contents contents_of(const fs::path& path, int depth) {
  Contents contents;
  if (fs::is_directory(path)) {
    add_folder(path, depth, contents);
  } else if (is_dicom_file(path)) {
    add_file(path, contents);
  }
  return contents;
}

std::string label_object_stem(const fs::path& file) {
  std::string name = file.filename().string();
  for (const std::string_view suffix : {".rtstruct.dcm", ".seg.dcm", ".dcm", ".ima", ".dicom"}) {
    if (lowercase(name).ends_with(suffix)) return name.substr(0, name.size() - suffix.size());
  }
  return name;
}

ByStem label_objects_by_stem(const fs::path& folder) {
  ByStem files;
  const Contents contents = contents_of(folder);
  if (!contents.series.empty()) return files;
  for (const Reference& object : contents.label_objects)
    files.emplace(label_object_stem(object.path), object.path);
  return files;
}

bool may_share_space(const Reference& a, const Reference& b) {
  return a.frames_of_reference.empty() || b.frames_of_reference.empty() ||
         have_in_common(a.frames_of_reference, b.frames_of_reference);
}

bool refers_elsewhere(const Reference& label_object, const Reference& series) {
  return !label_object.series.empty() && !have_in_common(label_object.series, series.series);
}

bool may_be_of(const Reference& label_object, const Reference& series) {
  return have_in_common(label_object.frames_of_reference, series.frames_of_reference) ||
         (may_share_space(label_object, series) && !refers_elsewhere(label_object, series));
}

const Reference& series_of(const Reference& label_object, const std::vector<Reference>& series) {
  const std::string file = label_object.path.string();
  if (series.empty()) throw tk::BadInput(file, ": no DICOM series lies beside it");
  // By whether it is the one referred to, and by how much of its path is the same.
  std::map<std::pair<bool, ptrdiff_t>, std::vector<const Reference*>> ranked;
  std::vector<std::string> others;
  for (const Reference& scan : series) {
    if (!may_be_of(label_object, scan)) {
      others.push_back(scan.path.string());
      continue;
    }
    const auto [end, unused] = std::ranges::mismatch(scan.path, label_object.path);
    ranked[{have_in_common(label_object.series, scan.series),
            std::distance(scan.path.begin(), end)}]
        .push_back(&scan);
  }
  if (ranked.empty()) {
    throw tk::BadInput(file, ": it refers to another series or frame of reference than that of ",
                       some_of(others), "; put it with the series that it was drawn on");
  }
  const std::vector<const Reference*>& best = ranked.rbegin()->second;
  if (best.size() == 1) return *best[0];
  throw tk::BadInput(file, ": it may be of the series in ", best[0]->path.string(),
                     " or of that in ", best[1]->path.string(), "; leave only its own beside it");
}

}  // namespace common::dicom
