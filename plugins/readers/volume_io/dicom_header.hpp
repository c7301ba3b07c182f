// What one DICOM file says of its frames. No tag that concerns a patient is read.
#pragma once

#include "common/dicom/file.hpp"
#include "common/dicom/frames.hpp"
#include "volume.hpp"

namespace volume_io {

/// Of a frame that has no orientation.
inline constexpr std::array<common::Point, 3> kPlainAxes{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};

struct FrameHeader : common::dicom::FramePlace {
  std::optional<Rescale> rescale;  ///< Its functional groups'.
};

struct DicomHeader {
  fs::path file;
  std::string sop_class;
  std::string instance;
  std::string series;
  std::string series_number;
  std::string modality;
  std::array<double, 3> size;  ///< Samples, rows and columns.
  /// Several frames all have a position: if need be, one that is counted from the first's.
  std::vector<FrameHeader> frames;
};

/// None for a file that is no scan, such as a report or a structure set. Throws if the file is too
/// short for its pixels.
std::optional<DicomHeader> read_dicom_header(const fs::path& file);

}  // namespace volume_io
