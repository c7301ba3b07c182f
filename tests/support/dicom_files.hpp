// The bytes of DICOM files with any elements, written from the standard.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "support/volume_files.hpp"

namespace toolkit::test::dicom {

inline constexpr const char* kCt = "1.2.840.10008.5.1.4.1.1.2";
inline constexpr const char* kEnhancedCt = "1.2.840.10008.5.1.4.1.1.2.1";
inline constexpr const char* kSecondaryCapture = "1.2.840.10008.5.1.4.1.1.7";
inline constexpr const char* kExplicit = "1.2.840.10008.1.2.1";
inline constexpr const char* kRunLength = "1.2.840.10008.1.2.5";

struct Value {
  std::string type;
  std::string bytes;
};
/// By tags such as 0x00200032.
using Elements = std::map<uint32_t, Value>;

template <class T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}
inline std::string tag_bytes(uint32_t tag) { return bytes_of(tag << 16 | tag >> 16); }
inline std::string item(const std::string& bytes) {
  return tag_bytes(0xFFFEE000) + bytes_of<uint32_t>(bytes.size()) + bytes;
}

/// An "OB" holds the items of compressed pixels.
inline std::string encoded(const Elements& elements) {
  std::string all;
  for (auto [tag, value] : elements) {
    auto& [type, bytes] = value;
    if (bytes.size() % 2 != 0) bytes += type == "UI" ? '\0' : ' ';
    all += tag_bytes(tag) + type;
    if (type == "OW" || type == "SQ" || type == "OB") {
      all += bytes_of<uint16_t>(0) + bytes_of<uint32_t>(type == "OB" ? UINT32_MAX : bytes.size());
    } else {
      all += bytes_of<uint16_t>(bytes.size());
    }
    all += bytes;
    if (type == "OB") all += tag_bytes(0xFFFEE0DD) + bytes_of<uint32_t>(0);
  }
  return all;
}

inline Value sequence(const std::vector<Elements>& items) {
  Value value{"SQ", ""};
  for (const Elements& elements : items) value.bytes += item(encoded(elements));
  return value;
}
inline Value number(int value) { return {"US", bytes_of<uint16_t>(value)}; }

inline std::string any_file(const char* sop_class, Elements elements,
                            const char* syntax = kExplicit) {
  elements.insert({0x00080016, {"UI", sop_class}});
  const std::string meta = encoded({{0x00020002, {"UI", sop_class}}, {0x00020010, {"UI", syntax}}});
  return std::string(128, '\0') + "DICM" +
         encoded({{0x00020000, {"UL", bytes_of<uint32_t>(meta.size())}}}) + meta +
         encoded(elements);
}

/// Adds what describes int16 pixels of the volume's width and height, where `elements` lack it.
inline std::string file(const char* sop_class, const TestVolume& volume, Elements elements,
                        const char* syntax = kExplicit) {
  elements.insert({{0x00080060, {"CS", "CT"}},
                   {0x0020000E, {"UI", "1.2.3"}},
                   {0x00280002, number(1)},
                   {0x00280004, {"CS", "MONOCHROME2"}},
                   {0x00280010, number(volume.size[1])},
                   {0x00280011, number(volume.size[0])},
                   {0x00280100, number(16)},
                   {0x00280101, number(16)},
                   {0x00280102, number(15)},
                   {0x00280103, number(1)}});
  return any_file(sop_class, elements, syntax);
}

}  // namespace toolkit::test::dicom
