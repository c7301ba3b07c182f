// What an RTSTRUCT or a SEG holds: named regions of the patient's space, in LPS millimetres. These
// two are called label objects here.
#pragma once

#include <string>
#include <vector>

#include "common/files/files.hpp"
#include "common/volumes/grid.hpp"

namespace common::dicom {

/// A closed polygon.
using Contour = std::vector<Point>;

/// The part of a segment that one frame holds.
struct SegmentFrame {
  struct Run {
    int32_t y;
    int32_t first;
    int32_t last;
  };

  /// From a pixel's (x, y, 0) to its centre. The third axis is the normal, and is as long as the
  /// file says that frames are apart.
  Matrix centers;
  std::vector<Run> runs;
};

struct Structure {
  std::string name;
  int64_t number = 0;
  std::string frame_of_reference{};  ///< For comparing, never to be shown or stored.
  /// The outline of the body, the couch, a bolus or a fixation, which nearly every plan has.
  bool is_planning_aid = false;
  std::vector<Contour> contours{};
  std::vector<SegmentFrame> frames{};

  bool empty() const { return contours.empty() && frames.empty(); }
};

struct LabelObject {
  fs::path file;
  bool is_seg = false;
  std::vector<Structure> structures;

  /// An empty ROI is mostly one of a template's that nobody drew. An empty segment was looked for.
  bool annotates(const Structure& structure) const { return is_seg || !structure.empty(); }
};

/// Throws BadInput for any other file. Without `by_names`, or if it has no name, a structure is
/// called class_N after its number.
LabelObject read_label_object(const fs::path& file, bool by_names = true);

}  // namespace common::dicom
