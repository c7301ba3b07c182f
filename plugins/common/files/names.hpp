// Names of classes and files, as people and their systems spell them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/files/files.hpp"

namespace common {

/// In Unicode's form C, since macOS stores an accent apart from its letter, and with plain spaces
/// for no-break ones.
std::string composed(const std::string& name);

/// The same for two names that differ only in letter case, stored accents, or typographic marks.
std::string folded(const std::string& name);

/// The file in `folder` that has this lower-case name, in any letter case.
std::optional<fs::path> find_file(const fs::path& folder, const std::string& name);

/// A name for each line, but for blank ones and comments, which begin with "# ".
std::vector<std::string> read_name_list(const fs::path& file);

/// "a, b, c", cut short if there are many.
std::string some_of(const std::vector<std::string>& names);

}  // namespace common
