#pragma once

#include "volume.hpp"

namespace volume_io {

struct Series {
  Volume volume;
  std::string modality;
};

/// The frames of one file, or of a folder's, by their positions. Throws for several series, and for
/// slices that are missing, doubled, out of place or unlike the others. No tag that concerns a
/// patient is read.
Series read_dicom(const fs::path& path);

/// One slice of a series, as a result refers to it.
struct SourceSlice {
  std::string sop_class;
  std::string instance;
  int64_t frame;           ///< From 1 in a file of several; otherwise 0.
  common::Matrix centers;  ///< From a pixel's (x, y, 0) to its centre.
};

struct SourceSeries {
  fs::path first_file;
  std::vector<SourceSlice> slices;  ///< In the order of the volume's.
  common::Extent extent;
};

/// What `read_dicom` stacks, without the pixels. Throws if a slice has no UID or no place.
SourceSeries read_source_series(const fs::path& path);

}  // namespace volume_io
