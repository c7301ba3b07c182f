#pragma once

#include <fstream>
#include <memory>
#include <span>
#include <string>

#include <tiffio.h>

/// libtiff over a file, or over bytes in memory, which must outlive it. Its messages are kept, and
/// not printed.
class TiffFile {
 public:
  /// Whether the bytes begin as a TIFF or a BigTIFF file does.
  static bool begins(std::span<const unsigned char> bytes);

  /// Without `bytes`, the file is read part by part.
  explicit TiffFile(std::string path, std::span<const unsigned char> bytes = {});
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;

  TIFF* get() const { return tiff_.get(); }
  const std::string& path() const { return path_; }
  size_t size() const { return size_; }

  /// A tag of the current page; its default by the standard, or else `absent`.
  template <class T>
  T tag(uint32_t number, T absent = 0) const {
    TIFFGetFieldDefaulted(get(), number, &absent);
    return absent;
  }
  /// A tag of text, which libtiff need not know; "" if it is absent.
  std::string text(uint32_t number) const;

  /// Returns false after the last.
  bool next_page();

  /// Throws, with libtiff's reason, unless the call `succeeded` and no pixels were made up.
  void require(bool succeeded) const;

 private:
  size_t read(char* to, size_t wanted);

  std::string path_;
  std::span<const unsigned char> bytes_;
  size_t size_;
  std::ifstream stream_;
  uint64_t position_ = 0;
  std::string reason_;
  bool cut_short_ = false;
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, TIFFClose};
};
