#pragma once

#include <map>
#include <string>

#include "host/base/files.hpp"

namespace toolkit {

/// Every file of a zip archive, by its path in it. Errors do not name the archive.
std::map<std::string, std::string> read_zip(const fs::path& path);

}  // namespace toolkit
