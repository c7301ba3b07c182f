#pragma once

#include <map>
#include <string>
#include <vector>

#include "host/base/files.hpp"

namespace toolkit {

/// The hidden file that says which files of a folder are results, and what they held.
class ResultList {
 public:
  static constexpr const char* kFile = ".toolkit-results";

  struct Entry {
    std::string name;  ///< The path below the folder.
    std::string checksum;
    bool partial = false;  ///< The command that wrote it was cut short.
  };

  /// Empty if the folder has no list.
  explicit ResultList(const fs::path& folder);

  bool has(const std::string& name) const;
  /// Null if no result of that name had these contents.
  const Entry* find(const std::string& name, const std::string& checksum) const;

  /// Also appends them to the folder's list. What a name held before stays listed, in case the
  /// process dies before the file is replaced.
  void add(const std::vector<Entry>& entries, const fs::path& folder);
  /// Writes the folder's list anew, with only the latest entry of each name.
  void save(const fs::path& folder) const;

 private:
  std::map<std::string, std::vector<Entry>> entries_;
};

}  // namespace toolkit
