#pragma once

#include <string>

#include "host/base/files.hpp"
#include "host/base/text.hpp"

namespace toolkit::app {

/// Writes the project of core/sdk/templates for a plugin with one component, and returns the names
/// of its files. Throws, and writes nothing, unless the folder is absent or empty.
Strings write_project(const std::string& kind, const std::string& name, const fs::path& folder);

}  // namespace toolkit::app
