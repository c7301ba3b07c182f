#include "host/weights/zip.hpp"

#include <clocale>
#include <memory>

#include <archive.h>
#include <archive_entry.h>

#include "host/base/error.hpp"

namespace toolkit {
namespace {

constexpr size_t kBlockSize = 1 << 20;
/// Weights hardly compress, so an archive that grows by more is not one of theirs.
constexpr uint64_t kMostExpansion = 100;

[[noreturn]] void damaged(archive* reader) {
  const char* cause = archive_error_string(reader);
  throw InputError("its zip archive is damaged or cut short ({})",
                   cause != nullptr ? cause : "no detail");
}

/// libarchive converts names to the thread's locale, and drops those that it cannot spell. PyTorch
/// names the archive's folder after the file, accents and all.
class Utf8Locale {
 public:
  Utf8Locale() = default;
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;
  ~Utf8Locale() {
    uselocale(previous_);
    if (utf8_ != nullptr) freelocale(utf8_);
  }

 private:
  locale_t utf8_ = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  locale_t previous_ = uselocale(utf8_);
};

}  // namespace

std::map<std::string, std::string> read_zip(const fs::path& path) {
  const Utf8Locale locale;
  const std::unique_ptr<archive, decltype(&archive_read_free)> owner(archive_read_new(),
                                                                     archive_read_free);
  archive* const reader = owner.get();
  archive_read_support_format_zip_seekable(reader);
  if (archive_read_open_filename(reader, path.c_str(), kBlockSize) != ARCHIVE_OK) damaged(reader);

  std::map<std::string, std::string> files;
  uint64_t allowance = kMostExpansion * fs::file_size(path);
  archive_entry* entry = nullptr;
  for (int status = 0; (status = archive_read_next_header(reader, &entry)) != ARCHIVE_EOF;) {
    if (status < ARCHIVE_WARN) damaged(reader);
    const char* name = archive_entry_pathname(entry);
    const auto size = static_cast<uint64_t>(archive_entry_size(entry));
    if (size > allowance) throw InputError("its zip archive expands over {} times", kMostExpansion);
    allowance -= size;
    std::string bytes(size + 1, '\0');  // Reading past the end is what verifies the checksum.
    if (archive_read_data(reader, bytes.data(), bytes.size()) != static_cast<la_ssize_t>(size))
      damaged(reader);
    bytes.pop_back();
    if (name != nullptr) files[name] = std::move(bytes);
  }
  return files;
}

}  // namespace toolkit
