#pragma once

#include <string>

namespace common::dicom {

/// Text that is stored under a value of SpecificCharacterSet, as UTF-8. Without one, it is taken
/// for UTF-8 if it is that, and else for Latin-1. What cannot be converted becomes U+FFFD.
std::string decoded(const std::string& bytes, const std::string& character_set);

}  // namespace common::dicom
