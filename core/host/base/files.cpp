#include "host/base/files.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include <boost/locale/utf.hpp>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/base/error.hpp"
#include "host/base/text.hpp"

namespace toolkit {
namespace {

fs::path user_folder(const char* variable, const char* below_home) {
  if (const fs::path base = environment(variable); base.is_absolute()) return base / "toolkit";
  const fs::path home = environment("HOME");
  return home.is_absolute() ? home / below_home / "toolkit" : fs::path();
}

}  // namespace

File::File(fs::path path, int flags)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), flags | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) fail("open");
}

File::~File() { ::close(descriptor_); }

void File::fail(std::string_view action) const {
  const int code = errno;
  const bool machine = code == ENOSPC || code == EDQUOT || code == EIO || code == EFBIG;
  throw_error(machine ? TK_FAILED : TK_BAD_INPUT,
              fmt::format("{}: cannot {} it: {}", path_.string(), action,
                          std::generic_category().message(code)));
}

uint64_t File::size() const {
  struct stat status{};
  if (::fstat(descriptor_, &status) != 0) fail("examine");
  if (S_ISDIR(status.st_mode)) throw InputError("{}: is a folder, not a file", path_.string());
  return static_cast<uint64_t>(status.st_size);
}

void File::read(uint64_t offset, void* data, size_t count) const {
  for (size_t done = 0; done < count;) {
    const ssize_t got = ::pread(descriptor_, static_cast<char*>(data) + done, count - done,
                                static_cast<off_t>(offset + done));
    if (got == 0) throw InputError("{}: the file is cut short", path_.string());
    if (got < 0 && errno != EINTR) fail("read");
    if (got > 0) done += static_cast<size_t>(got);
  }
}

void File::read_blocks(const std::function<void(std::string_view)>& take) const {
  constexpr uint64_t kBlockBytes = 1 << 20;
  std::string block;
  for (uint64_t offset = 0, end = size(); offset < end; offset += block.size()) {
    block.resize(std::min(kBlockBytes, end - offset));
    read(offset, block.data(), block.size());
    take(block);
  }
}

void File::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t put = ::write(descriptor_, bytes.data(), bytes.size());
    if (put < 0 && errno != EINTR) fail("write");
    if (put > 0) bytes.remove_prefix(static_cast<size_t>(put));
  }
}

void File::append(std::string_view bytes) const {
  const uint64_t before = size();
  try {
    write(bytes);
  } catch (const Error&) {
    std::ignore = ::ftruncate(descriptor_, static_cast<off_t>(before));
    throw;
  }
}

void File::truncate(uint64_t size) const {
  if (::ftruncate(descriptor_, static_cast<off_t>(size)) != 0) fail("shorten");
}

void File::sync() const {
  // Some file systems cannot sync a folder.
  if (::fsync(descriptor_) != 0 && errno != EINVAL) fail("sync");
}

bool File::try_lock() const {
  // A file system without locks must not prevent all work.
  return ::flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

AtomicFile::AtomicFile(const fs::path& path)
    : path_(path),
      temporary_(fmt::format("{}.{}.tmp", path.string(), ::gettid()),
                 O_WRONLY | O_CREAT | O_TRUNC) {}

AtomicFile::~AtomicFile() {
  std::error_code ignored;
  fs::remove(temporary_.path(), ignored);
}

fs::path AtomicFile::target_of(const fs::path& temporary) {
  const std::string thread = temporary.stem().extension();
  if (temporary.extension() != ".tmp" || thread.empty() || !parse_int(thread.substr(1))) return {};
  return temporary.parent_path() / temporary.stem().stem();
}

void AtomicFile::commit() {
  temporary_.sync();
  fs::rename(temporary_.path(), path_);
  File(fs::absolute(path_).parent_path(), O_RDONLY | O_DIRECTORY).sync();
}

TemporaryFolder::TemporaryFolder() {
  std::string name = fs::temp_directory_path() / "toolkit-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr)
    throw Failure("{}: cannot create it: {}", name, std::generic_category().message(errno));
  path_ = name;
}

TemporaryFolder::TemporaryFolder(fs::path path) : path_(std::move(path)) {
  fs::remove_all(path_);
  fs::create_directories(path_);
}

TemporaryFolder::~TemporaryFolder() { discard(path_); }

bool is_present(const fs::path& path) {
  std::error_code unknown;
  return fs::exists(path, unknown);
}

bool is_plain_file(const fs::path& path) {
  std::error_code unknown;
  return fs::is_regular_file(path, unknown);
}

bool is_folder(const fs::path& path) {
  std::error_code unknown;
  return fs::is_directory(path, unknown);
}

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code unknown;
  return fs::equivalent(a, b, unknown);
}

fs::directory_iterator entries_of(const fs::path& folder) {
  std::error_code unreadable;
  return {folder, unreadable};
}

void discard(const fs::path& path) {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

std::string read_bytes(const fs::path& path) {
  const File file(path, O_RDONLY);
  std::string bytes(file.size(), '\0');
  file.read(0, bytes.data(), bytes.size());
  return bytes;
}

std::string read_text(const fs::path& path) {
  namespace utf = boost::locale::utf;
  if (std::error_code absent; fs::file_size(path, absent) > UINT32_MAX && !absent)
    throw InputError("{}: a text file may have at most 4 GiB; divide it", path.string());
  std::string text = decode_text(read_bytes(path));
  for (auto at = text.begin(); at != text.end();) {
    const auto start = at;
    const utf::code_point point = utf::utf_traits<char>::decode(at, text.end());
    if (point != utf::illegal && point != utf::incomplete && point != 0) continue;
    throw InputError("{}:{}: it is not text in UTF-8; save it as UTF-8", path.string(),
                     std::count(text.begin(), start, '\n') + 1);
  }
  return text;
}

void write_atomically(const fs::path& path, std::string_view contents) {
  AtomicFile file(path);
  file.temporary().write(contents);
  file.commit();
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

fs::path user_cache_folder() { return user_folder("XDG_CACHE_HOME", ".cache"); }
fs::path user_data_folder() { return user_folder("XDG_DATA_HOME", ".local/share"); }

}  // namespace toolkit
