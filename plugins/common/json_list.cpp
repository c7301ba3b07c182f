#include "common/json_list.hpp"

#include <utility>

#include "toolkit/sdk/error.hpp"

namespace common {

JsonListFile::JsonListFile(const fs::path& path)
    : path_(path), temporary_(path.string() + ".tmp"), file_(temporary_, std::ios::binary) {
  file_ << "[";
  require_written();
}

JsonListFile::~JsonListFile() {
  std::error_code absent;
  fs::remove(temporary_, absent);
}

void JsonListFile::add(const std::string& item) {
  file_ << (std::exchange(empty_, false) ? "\n" : ",\n") << item;
  require_written();
}

void JsonListFile::finish() {
  file_ << "\n]\n";
  file_.close();
  require_written();
  fs::rename(temporary_, path_);
}

void JsonListFile::require_written() {
  if (file_) return;
  throw tk::Error(
      TK_FAILED,
      tk::concat(path_.string(), ": cannot write it: ", std::generic_category().message(errno)));
}

}  // namespace common
