#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace toolkit {

namespace fs = std::filesystem;

/// An open file. Every failure throws, naming the file and the cause.
class File {
 public:
  /// `flags` are open(2)'s.
  File(fs::path path, int flags);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  const fs::path& path() const { return path_; }
  uint64_t size() const;
  void read(uint64_t offset, void* data, size_t count) const;
  /// Hands on all of it, a part at a time.
  void read_blocks(const std::function<void(std::string_view)>& take) const;
  void write(std::string_view bytes) const;
  /// Adds all the bytes or, as on a full disk, none. The file was opened with O_APPEND.
  void append(std::string_view bytes) const;
  void truncate(uint64_t size) const;
  void sync() const;
  /// Takes an exclusive lock until the file is closed, unless another process has it.
  bool try_lock() const;

 private:
  [[noreturn]] void fail(std::string_view action) const;

  fs::path path_;
  int descriptor_;
};

/// Replaces a file only once its new contents are whole and on the disk.
class AtomicFile {
 public:
  explicit AtomicFile(const fs::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  /// Without a commit, leaves the old file as it was.
  ~AtomicFile();

  /// If the path is named like a temporary file, the one that it was to replace; otherwise empty.
  static fs::path target_of(const fs::path& temporary);

  const File& temporary() const { return temporary_; }
  void commit();

 private:
  fs::path path_;
  File temporary_;
};

/// A new folder of this user's own, which lasts as long as the object.
class TemporaryFolder {
 public:
  TemporaryFolder();
  /// In that place, instead of whatever is there.
  explicit TemporaryFolder(fs::path path);
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

/// These are false too where that cannot be told, as of a link that leads to itself.
bool is_present(const fs::path& path);
bool is_plain_file(const fs::path& path);
bool is_folder(const fs::path& path);
bool is_same_file(const fs::path& a, const fs::path& b);
/// Nothing if the folder cannot be opened.
fs::directory_iterator entries_of(const fs::path& folder);
/// Removes a file or a folder with all that it holds, as far as it can.
void discard(const fs::path& path);

std::string read_bytes(const fs::path& path);
/// As UTF-8, without a byte-order mark.
std::string read_text(const fs::path& path);
void write_atomically(const fs::path& path, std::string_view contents);

/// The variable's value, or "".
std::string environment(const char* name);
/// The toolkit's folders under XDG_CACHE_HOME and XDG_DATA_HOME; empty if there is no home.
fs::path user_cache_folder();
fs::path user_data_folder();

}  // namespace toolkit
