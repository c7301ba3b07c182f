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

}  // namespace volume_io
