// Finds the images that annotations name, and those that they do not.
#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "common/files/files.hpp"

namespace common {

/// "a/b/c", "b/c" and "c" for "../a/b/c" or "/a/b/c".
std::vector<fs::path> tails_of(const fs::path& path);

/// Finds files whose names differ in letter case, or in how their accents are stored. Lists each
/// folder once.
class LooseSearch {
 public:
  std::optional<fs::path> in_any_case(fs::path folder, const fs::path& name);
  /// The same, by the longest end of `name` that one of the folders has.
  std::optional<fs::path> find(const std::vector<fs::path>& folders, const fs::path& name);

 private:
  /// By their folded names; empty where two differ in nothing else.
  using Listing = std::unordered_map<std::string, fs::path>;

  const Listing& listing_of(const fs::path& folder);

  std::unordered_map<std::string, Listing> listings_;
};

/// Each name's file, in the first of `folders` that has it; or where it should be. Labelling tools
/// leave the paths of the machine that they ran on, so a file is also found by the end of its path
/// and however its letter case and accents are stored, unless another name leads to it too. That is
/// reported at `place`.
std::vector<fs::path> locate_files(const std::vector<std::string>& names,
                                   const std::vector<fs::path>& folders, const std::string& place);

/// The folders images/SPLIT and SPLIT/images below `root`, whether or not they have labels.
std::map<std::string, fs::path> split_image_folders(const fs::path& root);

/// Warns of the images that lie in the same folders as `listed`, but are not among them.
void warn_of_unlisted(const std::vector<std::string>& listed);

}  // namespace common
