#include "common/dicom/file.hpp"

#include <fstream>
#include <mutex>

#include <gdcmReader.h>
#include <gdcmTrace.h>
#include <zlib.h>

#include "toolkit/sdk/error.hpp"

namespace common::dicom {
namespace {

constexpr std::string_view kDeflatedSyntax = "1.2.840.10008.1.2.1.99";
constexpr std::string_view kExplicitSyntax = "1.2.840.10008.1.2.1";
/// In bytes: the preamble, the meta information and the first two attributes.
constexpr size_t kLongerThanAnyStart = 1024;

/// GDCM's own warnings would go straight to the terminal, and may quote patient tags.
void silence_gdcm() {
  static std::once_flag once;
  std::call_once(once, [] {
    gdcm::Trace::WarningOff();
    gdcm::Trace::ErrorOff();
  });
}

/// False unless the stream ends as it should, within what a file may hold.
bool append_inflated(std::string packed, std::string& bytes) {
  z_stream stream{};
  if (packed.size() > UINT32_MAX || inflateInit2(&stream, -MAX_WBITS) != Z_OK) return false;
  const std::unique_ptr<z_stream, int (*)(z_stream*)> closer(&stream, inflateEnd);
  stream.next_in = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_in = packed.size();
  std::string block(1 << 16, '\0');
  int status = Z_OK;
  while (status == Z_OK && bytes.size() <= UINT32_MAX) {
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = block.size();
    status = inflate(&stream, Z_NO_FLUSH);
    bytes.append(block, 0, block.size() - stream.avail_out);
  }
  return status == Z_STREAM_END;
}

/// A deflated file is inflated here, since GDCM's own stream for that cannot be made to throw. The
/// stream is empty if that fails.
std::unique_ptr<std::istream> plain_stream(const fs::path& path) try {
  auto file = std::make_unique<std::ifstream>(path, std::ios::binary);
  std::string start(kLongerThanAnyStart, '\0');
  file->read(start.data(), std::ssize(start));
  file->clear();
  file->seekg(0);
  const size_t syntax = start.find(kDeflatedSyntax);
  if (syntax == std::string::npos || start.compare(128, 4, "DICM") != 0) return file;

  file->exceptions(std::ios::failbit);
  gdcm::FileMetaInformation meta;
  meta.GetPreamble().Read(*file);
  meta.Read(*file);
  if (!meta.GetDataSetTransferSyntax().IsEncoded())
    return std::make_unique<std::ifstream>(path, std::ios::binary);
  const auto length = static_cast<size_t>(file->tellg());
  const std::string stored = read_bytes(path);
  std::string bytes = stored.substr(0, length);
  const size_t rest = kDeflatedSyntax.size() - kExplicitSyntax.size();
  bytes.replace(syntax + kExplicitSyntax.size(), rest, rest, '\0');
  if (!append_inflated(stored.substr(length), bytes)) bytes.clear();
  return std::make_unique<std::istringstream>(std::move(bytes));
} catch (const std::ios::failure&) {
  return std::make_unique<std::istringstream>();
} catch (const gdcm::Exception&) {
  return std::make_unique<std::istringstream>();
}

/// How many times smaller than its pixels a file can be.
double most_compression(const gdcm::TransferSyntax& syntax) {
  if (syntax == gdcm::TransferSyntax::RLELossless) return 64;
  // The kinds of JPEG have no limit, but this is more than even blank frames reach.
  return syntax.IsEncapsulated() ? 0x1p15 : 1;
}

}  // namespace

File::File(const fs::path& path, Tag last, Pixels pixels) : path_(path) {
  silence_gdcm();
  stream_ = plain_stream(path);
  if (!*stream_) return;
  // GDCM takes an exception for a failure, where it would assert that a read has succeeded.
  stream_->exceptions(std::ios::failbit);
  read(last, pixels);
  // Some programs name a syntax with explicit types, and then leave those out. GDCM finds its way
  // through such a file only by reading past its end.
  std::error_code absent;
  if (has_reached_last_ || !syntax_.IsValid() || !syntax_.IsExplicit() || root_.size() > 1 ||
      fs::file_size(path, absent) < kLongerThanAnyStart) {
    return;
  }
  stream_->clear();
  stream_->seekg(0);
  read(last, pixels);
}

void File::read(Tag last, Pixels pixels) {
  gdcm::Reader reader;
  reader.SetStream(*stream_);
  std::set<gdcm::Tag> left;
  if (pixels == Pixels::kLeft) left.insert(gdcm_tag(kPixelData));
  has_reached_last_ = reader.ReadUpToTag(gdcm_tag(last), left);
  const gdcm::DataSet& elements = reader.GetFile().GetDataSet();
  has_ended_ = stream_->eof() && stream_->gcount() == 0 && !elements.IsEmpty();
  stream_->exceptions(std::ios::goodbit);
  syntax_ = reader.GetFile().GetHeader().GetDataSetTransferSyntax();
  root_ = Item(elements);
}

void File::require_read() const {
  if (!has_reached_last_ && !has_ended_)
    throw tk::BadInput(path_.string(), ": it is not DICOM, or it is cut short or damaged");
}

void File::require_pixels(double bytes, double frames) const {
  // The stream stands at the pixels, behind their length.
  const std::streamoff start = stream_->tellg();
  uint32_t length = 0;
  stream_->seekg(start - 4).read(reinterpret_cast<char*>(&length), sizeof(length));
  if (syntax_ == gdcm::TransferSyntax::ExplicitVRBigEndian) length = __builtin_bswap32(length);
  const auto size = static_cast<double>(stream_->seekg(0, std::ios::end).tellg());
  stream_->seekg(start);

  bool is_whole = has_reached_last_ && bytes <= size * most_compression(syntax_);
  if (syntax_.IsEncapsulated()) {
    // Each compressed frame has the 8 bytes of a tag to itself.
    is_whole = is_whole && frames * 8 <= size &&
               File(path_, kPixelData, Pixels::kRead).root().has(kPixelData);
  } else {
    // One byte of padding may be missing.
    is_whole = is_whole && bytes <= length &&
               std::max(bytes, length - 1.0) <= size - static_cast<double>(start);
  }
  if (!is_whole) throw tk::BadInput(path_.string(), ": it is cut short; copy it again");
}

bool is_dicom(const fs::path& file) {
  const std::string suffix = lowercase(file.extension());
  if (suffix == ".dcm" || suffix == ".ima") return true;
  std::string start(132, '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  return start.ends_with("DICM");
}

}  // namespace common::dicom
