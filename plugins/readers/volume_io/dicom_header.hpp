// What one DICOM file says of its frames. No tag that concerns a patient is read.
#pragma once

#include "volume.hpp"

namespace volume_io {

/// Of a frame that has no orientation.
inline constexpr std::array<common::Point, 3> kPlainAxes{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};

/// Where one frame lies. What the file does not say is absent.
struct FrameHeader {
  std::optional<common::Point> position;  ///< Of the first pixel's centre.
  /// Of length 1: along a row, along a column, and the normal.
  std::optional<std::array<common::Point, 3>> axes;
  std::optional<std::array<double, 2>> spacing;  ///< x, y
  std::optional<Rescale> rescale;                ///< Its functional groups'.
};

struct DicomHeader {
  fs::path file;
  std::string series;
  std::string series_number;
  std::string modality;
  std::array<double, 3> size;  ///< Samples, rows and columns.
  /// Several frames all have a position: if need be, one that is counted from the first's.
  std::vector<FrameHeader> frames;
};

/// By its suffix or its mark. A series may lie among files of other kinds, which GDCM would try to
/// parse too.
bool is_dicom(const fs::path& file);

/// None for a file that is no scan, such as a report or a structure set. Throws if the file is too
/// short for its pixels.
std::optional<DicomHeader> read_dicom_header(const fs::path& file);

}  // namespace volume_io
