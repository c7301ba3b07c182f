#pragma once

#include <fstream>
#include <string>

#include "common/files.hpp"

namespace common {

/// A file of a JSON list, one item a line, which is written as it grows and replaces any earlier
/// file only when it is finished.
class JsonListFile {
 public:
  explicit JsonListFile(const fs::path& path);
  JsonListFile(const JsonListFile&) = delete;
  JsonListFile& operator=(const JsonListFile&) = delete;
  ~JsonListFile();

  void add(const std::string& item);
  void finish();

 private:
  void require_written();

  fs::path path_;
  fs::path temporary_;
  std::ofstream file_;
  bool empty_ = true;
};

}  // namespace common
