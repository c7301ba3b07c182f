#include "common/files/json_list.hpp"

#include <cerrno>
#include <utility>

#include <fcntl.h>
#include <unistd.h>

#include "toolkit/sdk/error.hpp"

namespace common {

JsonListFile::JsonListFile(fs::path path)
    : path_(std::move(path)),
      descriptor_(::open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) {
  if (descriptor_ >= 0 && extend("[")) return;
  const int code = errno;
  ::close(descriptor_);
  ::unlink(path_.c_str());
  fail(code);
}

JsonListFile::~JsonListFile() { ::close(descriptor_); }

void JsonListFile::add(const std::vector<std::string>& items) {
  std::string text;
  for (const std::string& item : items)
    text += (length_ == 1 && text.empty() ? "\n" : ",\n") + item;
  if (text.empty() || extend(text)) return;
  const int code = errno;
  if (!extend("")) damage_ = errno;
  fail(code);
}

void JsonListFile::finish() {
  if (damage_ != 0) fail(damage_);
  if (::fsync(descriptor_) != 0 && errno != EINVAL) fail(errno);
}

bool JsonListFile::extend(const std::string& text) {
  const std::string bytes = text + "\n]\n";
  for (int64_t done = 0; done < std::ssize(bytes);) {
    const ssize_t put =
        ::pwrite(descriptor_, bytes.data() + done, bytes.size() - done, length_ + done);
    if (put < 0 && errno != EINTR) return false;
    if (put > 0) done += put;
  }
  if (text.empty() && ::ftruncate(descriptor_, length_ + std::ssize(bytes)) != 0) return false;
  length_ += std::ssize(text);
  return true;
}

void JsonListFile::fail(int code) const {
  throw tk::Error(
      TK_FAILED,
      tk::concat(path_.string(), ": cannot write it: ", std::generic_category().message(code)));
}

}  // namespace common
