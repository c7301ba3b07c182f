#pragma once

#include <string>
#include <vector>

#include "common/files/files.hpp"

namespace common {

/// A file of a JSON list, one item a line, which is valid after each addition, even one that fails.
class JsonListFile {
 public:
  explicit JsonListFile(fs::path path);
  JsonListFile(const JsonListFile&) = delete;
  JsonListFile& operator=(const JsonListFile&) = delete;
  ~JsonListFile();

  /// Adds all the items or, as on a full disk, none.
  void add(const std::vector<std::string>& items);
  /// Throws unless the file is whole.
  void finish();

 private:
  /// Writes the text in the place of the closing bracket, and the bracket after it.
  bool extend(const std::string& text);
  [[noreturn]] void fail(int code) const;

  fs::path path_;
  int descriptor_;
  int64_t length_ = 0;  ///< Up to the closing bracket.
  int damage_ = 0;      ///< The errno of a failure that could not be undone.
};

}  // namespace common
