#include "tiff_file.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <string_view>

#include "toolkit/sdk/error.hpp"

namespace {

TiffFile& file_of(void* handle) { return *static_cast<TiffFile*>(handle); }

std::string formatted(const char* format, va_list arguments) {
  std::array<char, 256> text{};
  std::vsnprintf(text.data(), text.size(), format, arguments);
  return text.data();
}

}  // namespace

bool TiffFile::begins(std::span<const unsigned char> bytes) {
  using namespace std::string_view_literals;
  const std::string_view start(reinterpret_cast<const char*>(bytes.data()),
                               std::min<size_t>(bytes.size(), 4));
  return start == "II*\0"sv || start == "MM\0*"sv || start == "II+\0"sv || start == "MM\0+"sv;
}

TiffFile::TiffFile(std::string path, std::span<const unsigned char> bytes)
    : path_(std::move(path)), bytes_(bytes), size_(bytes.size()) {
  if (bytes.empty()) {
    stream_.open(path_, std::ios::binary | std::ios::ate);
    size_ = std::max<std::streamoff>(stream_.tellg(), 0);
  }
  const auto on_error = [](TIFF*, void* self, const char*, const char* format, va_list arguments) {
    file_of(self).reason_ = formatted(format, arguments);
    return 1;
  };
  // Where a strip of JPEG or fax codes ends early, libtiff only warns, and fills in the rest.
  const auto on_warning = [](TIFF*, void* self, const char*, const char* format, va_list list) {
    if (std::string message = formatted(format, list);
        message.find("remature") != std::string::npos) {
      file_of(self).reason_ = std::move(message);
      file_of(self).cut_short_ = true;
    }
    return 1;
  };
  const auto read = [](thandle_t self, void* to, tmsize_t wanted) {
    return static_cast<tmsize_t>(file_of(self).read(static_cast<char*>(to), wanted));
  };
  const auto seek = [](thandle_t self, toff_t offset, int from) -> toff_t {
    TiffFile& file = file_of(self);
    const uint64_t end = file.size();
    return file.position_ = offset + (from == SEEK_SET   ? 0
                                      : from == SEEK_CUR ? file.position_
                                                         : end);
  };
  const auto map = [](thandle_t self, void** start, toff_t* size) {
    *start = const_cast<unsigned char*>(file_of(self).bytes_.data());
    *size = file_of(self).size();
    return *start != nullptr ? 1 : 0;
  };
  const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(
      TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), on_error, this);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), on_warning, this);
  tiff_.reset(TIFFClientOpenExt(
      "TIFF", "r", this, read, [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; }, seek,
      [](thandle_t) { return 0; }, [](thandle_t self) -> toff_t { return file_of(self).size(); },
      map, [](thandle_t, void*, toff_t) {}, options.get()));
  require(tiff_ != nullptr);
}

size_t TiffFile::read(char* to, size_t wanted) {
  const size_t start = std::min(position_, size_);
  size_t count = std::min(size_ - start, wanted);
  if (bytes_.empty()) {
    count = stream_.seekg(static_cast<std::streamoff>(start))
                .read(to, static_cast<std::streamsize>(count))
                .gcount();
  } else {
    std::memcpy(to, bytes_.data() + start, count);
  }
  position_ += count;
  return count;
}

std::string TiffFile::text(uint32_t number) const {
  const TIFFField* field = TIFFFindField(get(), number, TIFF_ASCII);
  if (field == nullptr) return "";
  const char* letters = nullptr;
  if (TIFFFieldPassCount(field) == 0)
    return TIFFGetField(get(), number, &letters) != 0 && letters != nullptr ? letters : "";
  uint32_t count = 0;
  if (TIFFGetField(get(), number, &count, &letters) == 0 || letters == nullptr) return "";
  return {letters, strnlen(letters, count)};
}

bool TiffFile::next_page() {
  if (TIFFLastDirectory(get()) != 0) return false;
  require(TIFFReadDirectory(get()) != 0);
  return true;
}

void TiffFile::require(bool succeeded) const {
  if (succeeded && !cut_short_) return;
  throw tk::BadInput(path_, ": the TIFF file cannot be decoded",
                     reason_.empty() ? "" : " (" + reason_ + ")",
                     "; if it is damaged or cut short, copy it again");
}
