// Where the frames of a scan or of a segmentation lie.
#pragma once

#include "common/dicom/item.hpp"
#include "common/volumes/grid.hpp"

namespace common::dicom {

/// What the file does not say is absent.
struct FramePlace {
  std::optional<Point> position;  ///< Of the first pixel's centre.
  /// Of length 1: along a row, along a column, and the normal.
  std::optional<std::array<Point, 3>> axes;
  std::optional<std::array<double, 2>> spacing;  ///< x, y
};

/// All that may speak of one frame, the most particular first.
struct FrameTags {
  const Item& own;
  const Item& shared;
  const Item& file;

  std::vector<double> in_groups(Tag group, Tag tag) const;
  std::vector<double> anywhere(Tag group, Tag tag) const;
  FramePlace place() const;
  /// How far apart the file says that its frames are; 0 if it does not.
  double step() const;
};

}  // namespace common::dicom
