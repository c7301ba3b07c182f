// Finds the images that annotations name, and those that they do not.
#pragma once

#include <string>
#include <vector>

#include "common/files.hpp"

namespace common {

/// "a/b/c", "b/c" and "c" for "../a/b/c" or "/a/b/c".
std::vector<fs::path> tails_of(const fs::path& path);

/// Each name's file, in the first of `folders` that has it; or where it should be. Labelling tools
/// leave the paths of the machine that they ran on, so a file is also found by the end of its path
/// and in any letter case, unless another name leads to it too. That is reported at `place`.
std::vector<fs::path> locate_files(const std::vector<std::string>& names,
                                   const std::vector<fs::path>& folders, const std::string& place);

/// Warns of the images that lie in the same folders as `listed`, but are not among them.
void warn_of_unlisted(const std::vector<std::string>& listed);

}  // namespace common
