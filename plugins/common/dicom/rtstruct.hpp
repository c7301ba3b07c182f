#pragma once

#include "common/dicom/structures.hpp"

namespace common::dicom {

/// The ROIs of an RT Structure Set, with their closed contours. Points and lines enclose nothing,
/// and are passed over.
std::vector<Structure> read_rtstruct(const fs::path& file);

}  // namespace common::dicom
