#include "common/dicom/item.hpp"

#include <array>
#include <bit>
#include <fstream>
#include <mutex>

#include <gdcmSequenceOfItems.h>
#include <gdcmTrace.h>

#include "common/dicom/character_sets.hpp"
#include "toolkit/sdk/error.hpp"

namespace common::dicom {
namespace {

/// GDCM's own warnings would go straight to the terminal, and may quote patient tags.
void silence_gdcm() {
  static std::once_flag once;
  std::call_once(once, [] {
    gdcm::Trace::WarningOff();
    gdcm::Trace::ErrorOff();
  });
}

/// How many times smaller than its pixels a file can be.
double most_compression(const gdcm::TransferSyntax& syntax) {
  if (syntax.IsEncoded()) return 1032;  // Deflate's limit.
  if (syntax == gdcm::TransferSyntax::RLELossless) return 64;
  // The kinds of JPEG have no limit, but this is more than even blank frames reach.
  return syntax.IsEncapsulated() ? 0x1p15 : 1;
}

}  // namespace

Item::Item(const gdcm::DataSet& elements, const std::string& character_set)
    : elements_(elements),
      character_set_(has(kSpecificCharacterSet) ? text(kSpecificCharacterSet) : character_set) {}

std::string Item::bytes(Tag tag) const {
  const gdcm::ByteValue* value = element(tag).GetByteValue();
  if (value == nullptr || value->GetPointer() == nullptr) return "";
  return {value->GetPointer(), value->GetLength()};
}

std::string Item::text(Tag tag) const {
  std::string value = bytes(tag);
  std::erase(value, '\0');
  return std::string(trim(value));
}

std::string Item::unicode(Tag tag) const { return decoded(text(tag), character_set_); }

int64_t Item::unsigned_short(Tag tag, int64_t otherwise) const {
  const std::string value = bytes(tag);
  return value.size() == 2 ? std::bit_cast<uint16_t>(std::array{value[0], value[1]}) : otherwise;
}

std::vector<Item> Item::items(Tag tag) const {
  std::vector<Item> found;
  if (element(tag).IsEmpty()) return found;
  const gdcm::SmartPointer<gdcm::SequenceOfItems> sequence = element(tag).GetValueAsSQ();
  for (size_t i = 1; sequence && i <= sequence->GetNumberOfItems(); ++i)
    found.emplace_back(sequence->GetItem(i).GetNestedDataSet(), character_set_);
  return found;
}

Item Item::first_item(Tag tag) const {
  const std::vector<Item> all = items(tag);
  return all.empty() ? Item() : all[0];
}

File::File(const fs::path& path, Tag last) : path_(path) {
  silence_gdcm();
  reader_.SetFileName(path.c_str());
  is_read_ = reader_.ReadUpToTag(gdcm_tag(last), {gdcm_tag(kPixelData)});
  root_ = Item(reader_.GetFile().GetDataSet());
  // GDCM reports a failure if a deflated file is so small that its header's buffer holds all of it.
  is_read_ = is_read_ || (syntax().IsEncoded() && (root_.has(kBitsAllocated) || root_.has(last)));
}

File::File(const fs::path& path) : path_(path) {
  silence_gdcm();
  reader_.SetFileName(path.c_str());
  is_read_ = reader_.Read();
  root_ = Item(reader_.GetFile().GetDataSet());
}

const gdcm::TransferSyntax& File::syntax() const {
  return reader_.GetFile().GetHeader().GetDataSetTransferSyntax();
}

void File::require_read() const {
  if (!is_read_)
    throw tk::BadInput(path_.string(), ": it is not DICOM, or it is cut short or damaged");
}

void File::require_pixels(double bytes, double frames) const {
  const auto size = static_cast<double>(fs::file_size(path_));
  // Even so, each compressed frame has the 8 bytes of a tag to itself.
  bool is_whole = bytes <= size * most_compression(syntax()) &&
                  (!syntax().IsEncapsulated() || frames * 8 <= size);
  if (!syntax().IsEncapsulated() && !syntax().IsEncoded()) {
    // The reader stands at the pixels, behind their length.
    const auto start = static_cast<int64_t>(reader_.GetStreamCurrentPosition());
    uint32_t length = 0;
    std::ifstream stream(path_, std::ios::binary);
    stream.seekg(start - 4).read(reinterpret_cast<char*>(&length), sizeof(length));
    if (syntax() == gdcm::TransferSyntax::ExplicitVRBigEndian) length = __builtin_bswap32(length);
    // One byte of padding may be missing.
    is_whole =
        bytes <= length && std::max(bytes, length - 1.0) <= size - static_cast<double>(start);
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
