#include "patient.hpp"

#include <array>
#include <fstream>
#include <regex>

#include <gdcmReader.h>

#include "toolkit/sdk/error.hpp"

namespace volume_io {
namespace {

namespace fs = common::fs;

/// What anonymisers write for everyone.
bool is_placeholder(const std::string& value) {
  static const std::regex form(R"([\W_0]*((anon|unknown|none|removed)\D*)?)");
  return value.size() <= 64 && std::regex_match(common::lowercase(value), form);
}

/// A series may lie among files of other kinds, which GDCM would try to parse too.
bool is_dicom(const fs::path& file) {
  std::string start(132, '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  const std::string suffix = common::lowercase(file.extension());
  return file.filename() != "DICOMDIR" &&
         (start.ends_with("DICM") || suffix == ".dcm" || suffix == ".ima");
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
    if (!is_dicom(file)) continue;
    if (const std::optional<std::string> key = key_in_file(file)) return *key;
  }
  return "";
}

}  // namespace volume_io
