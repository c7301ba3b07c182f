#pragma once

#include "common/dicom/structures.hpp"

namespace common::dicom {

/// The segments of a binary or fractional Segmentation, or of a label map. A fraction of one half
/// or more is inside.
std::vector<Structure> read_seg(const fs::path& file);

}  // namespace common::dicom
