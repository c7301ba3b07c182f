#include "patient.hpp"

#include <regex>

#include "common/dicom/file.hpp"
#include "volume.hpp"

namespace volume_io {
namespace {

/// What anonymisers write for everyone.
bool is_placeholder(const std::string& value) {
  static const std::regex form(R"([\W_0]*((anon|unknown|none|removed)\D*)?)");
  return value.size() <= 64 && std::regex_match(common::lowercase(value), form);
}

/// None if none of these can be read.
std::optional<std::string> key_in_file(const fs::path& file) {
  using namespace common::dicom;
  const File header(file, kStudyUid);
  if (!header.root().has(kStudyUid) && !header.root().has(kPatientId) &&
      !header.root().has(kPatientName))
    return std::nullopt;
  for (const Tag tag : {kPatientId, kPatientName, kStudyUid}) {
    const std::string value = header.root().text(tag);
    if (!is_placeholder(value)) return tk::concat(tag.element, " ", value);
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
