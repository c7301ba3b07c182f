#include "patient.hpp"

#include <array>
#include <regex>

#include <gdcmReader.h>

#include "common/dicom/item.hpp"
#include "volume.hpp"

namespace volume_io {
namespace {

/// What anonymisers write for everyone.
bool is_placeholder(const std::string& value) {
  static const std::regex form(R"([\W_0]*((anon|unknown|none|removed)\D*)?)");
  return value.size() <= 64 && std::regex_match(common::lowercase(value), form);
}

/// None if the file cannot be read.
std::optional<std::string> key_in_file(const fs::path& file) {
  const std::array tags{gdcm::Tag(0x0010, 0x0020), gdcm::Tag(0x0010, 0x0010),
                        gdcm::Tag(0x0020, 0x000D)};
  const gdcm::Tag pixels(0x7FE0, 0x0010);
  gdcm::Reader reader;
  reader.SetFileName(file.c_str());
  if (!reader.ReadUpToTag(pixels, {pixels})) return std::nullopt;
  const gdcm::DataSet& header = reader.GetFile().GetDataSet();
  for (const gdcm::Tag& tag : tags) {
    const gdcm::ByteValue* bytes =
        header.FindDataElement(tag) ? header.GetDataElement(tag).GetByteValue() : nullptr;
    if (bytes == nullptr || bytes->IsEmpty()) continue;
    std::string value(bytes->GetPointer(), bytes->GetLength());
    std::erase(value, '\0');
    if (!is_placeholder(value)) return tk::concat(tag.GetElement(), " ", common::trim(value));
  }
  return "";
}

}  // namespace

std::string patient_key(const fs::path& path) {
  if (!fs::is_directory(path)) return key_in_file(path).value_or("");
  for (const fs::path& file : common::files_in(path, "")) {
    if (file.filename() == "DICOMDIR" || !common::dicom::is_dicom(file)) continue;
    if (const std::optional<std::string> key = key_in_file(file)) return *key;
  }
  return "";
}

}  // namespace volume_io
