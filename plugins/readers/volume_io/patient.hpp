#pragma once

#include <string>

#include "common/files/files.hpp"

namespace volume_io {

/// What a DICOM file, or a folder of them, has in common with its patient's others: their ID, else
/// their name, else the study. "" if it has none. It is for comparing, never to be shown or stored.
std::string patient_key(const common::fs::path& path);

}  // namespace volume_io
