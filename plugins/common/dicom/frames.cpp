#include "common/dicom/frames.hpp"

#include "common/volumes/vectors.hpp"

namespace common::dicom {

std::vector<double> FrameTags::in_groups(Tag group, Tag tag) const {
  const std::vector<double> found = own.first_item(group).numbers(tag);
  return found.empty() ? shared.first_item(group).numbers(tag) : found;
}

std::vector<double> FrameTags::anywhere(Tag group, Tag tag) const {
  std::vector<double> found = in_groups(group, tag);
  if (found.empty()) found = file.numbers(tag);
  return found.empty() ? file.first_item(kDetectorInformation).numbers(tag) : found;
}

FramePlace FrameTags::place() const {
  FramePlace frame;
  if (const auto p = anywhere(kPlanePositionGroup, kPosition); p.size() == 3)
    frame.position = {p[0], p[1], p[2]};
  if (const auto o = anywhere(kPlaneOrientationGroup, kOrientation); o.size() == 6) {
    // Rounded as text, the two are not quite at a right angle.
    const Point column = normalized({o[3], o[4], o[5]});
    const Point normal = normalized(cross({o[0], o[1], o[2]}, column));
    if (std::isfinite(normal[0])) frame.axes = {cross(column, normal), column, normal};
  }
  for (const Tag tag : {kNominalScannedPixelSpacing, kImagerPixelSpacing, kPixelSpacing}) {
    const auto s = anywhere(kPixelMeasuresGroup, tag);
    if (s.size() == 2 && s[0] > 0 && s[1] > 0) frame.spacing = {s[1], s[0]};
  }
  return frame;
}

double FrameTags::step() const {
  for (const Tag tag : {kSpacingBetweenSlices, kSliceThickness}) {
    const std::vector<double> given = anywhere(kPixelMeasuresGroup, tag);
    if (!given.empty() && given[0] != 0) return given[0];
  }
  return 0;
}

}  // namespace common::dicom
