#pragma once

#include "itk_files.hpp"

namespace volume_io {

struct Series {
  Volume volume;
  std::string modality;
};

/// One file, or the slices in a folder by their positions. Throws for several series, and for
/// slices that are missing, doubled or unlike the others. No tag that concerns a patient is read.
Series read_dicom(const fs::path& path);

}  // namespace volume_io
