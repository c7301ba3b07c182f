#include "common/dicom/character_sets.hpp"

#include <algorithm>
#include <array>
#include <memory>

#include <iconv.h>

#include "common/files/files.hpp"

namespace common::dicom {
namespace {

constexpr char kEscape = '\x1B';
constexpr std::string_view kReplacement = "\uFFFD";

struct CharacterSet {
  std::string_view term;    ///< How its defined terms end.
  std::string_view escape;  ///< What switches to it within a text, after the escape character.
  const char* encoding;     ///< iconv's name.
};

constexpr std::array<CharacterSet, 19> kCharacterSets{{{"IR 192", "", "UTF-8"},
                                                       {"GB18030", "", "GB18030"},
                                                       {"GBK", "", "GBK"},
                                                       {"IR 100", "-A", "ISO-8859-1"},
                                                       {"IR 101", "-B", "ISO-8859-2"},
                                                       {"IR 109", "-C", "ISO-8859-3"},
                                                       {"IR 110", "-D", "ISO-8859-4"},
                                                       {"IR 144", "-L", "ISO-8859-5"},
                                                       {"IR 127", "-G", "ISO-8859-6"},
                                                       {"IR 126", "-F", "ISO-8859-7"},
                                                       {"IR 138", "-H", "ISO-8859-8"},
                                                       {"IR 148", "-M", "ISO-8859-9"},
                                                       {"IR 203", "-b", "ISO-8859-15"},
                                                       {"IR 166", "-T", "TIS-620"},
                                                       {"IR 13", ")I", "SHIFT_JIS"},
                                                       {"IR 149", "$)C", "EUC-KR"},
                                                       {"IR 58", "$)A", "GB2312"},
                                                       {"IR 87", "$B", "ISO-2022-JP-2"},
                                                       {"IR 159", "$(D", "ISO-2022-JP-2"}}};

std::string converted(std::string bytes, const char* encoding) {
  void* const opened = iconv_open("UTF-8", encoding);
  const bool is_open = reinterpret_cast<intptr_t>(opened) != -1;
  const std::unique_ptr<void, int (*)(iconv_t)> converter(is_open ? opened : nullptr, iconv_close);
  std::string text;
  char* next = bytes.data();
  for (size_t left = bytes.size(); left > 0;) {
    std::string part(4 * left, '\0');
    char* end = part.data();
    size_t room = part.size();
    if (converter) iconv(converter.get(), &next, &left, &end, &room);
    text.append(part.data(), end);
    if (left == 0) break;
    text += static_cast<unsigned char>(*next) < 0x80 ? std::string_view(next, 1) : kReplacement;
    ++next;
    --left;
  }
  return text;
}

/// The encoding with which a text begins.
const char* first_encoding(const std::string& bytes, const std::string& character_set) {
  const std::string first(trim(character_set.substr(0, character_set.find('\\'))));
  for (const CharacterSet& known : kCharacterSets) {
    if (first.ends_with(known.term)) return known.encoding;
  }
  return converted(bytes, "UTF-8") == bytes ? "UTF-8" : "ISO-8859-1";
}

}  // namespace

std::string decoded(const std::string& bytes, const std::string& character_set) {
  const auto is_plain = [](unsigned char byte) { return byte < 0x80 && byte != kEscape; };
  if (std::ranges::all_of(bytes, is_plain)) return bytes;
  const char* upper_half = first_encoding(bytes, character_set);
  size_t end = bytes.find(kEscape);
  std::string text = converted(bytes.substr(0, end), upper_half);
  while (end != std::string::npos) {
    const size_t start = end + 1;
    end = bytes.find(kEscape, start);
    const std::string part = bytes.substr(start, end - start);
    const auto* const chosen = std::ranges::find_if(kCharacterSets, [&](const CharacterSet& known) {
      return !known.escape.empty() && part.starts_with(known.escape);
    });
    const bool is_known = chosen != kCharacterSets.end();
    if (is_known && std::string_view(chosen->encoding).starts_with("ISO-2022")) {
      text += converted(kEscape + part, chosen->encoding);
      continue;
    }
    // The other escapes, of two letters, lead back to ASCII and leave the upper half as it is.
    if (is_known) upper_half = chosen->encoding;
    const size_t escape = is_known ? chosen->escape.size() : std::min<size_t>(2, part.size());
    text += converted(part.substr(escape), upper_half);
  }
  return text;
}

}  // namespace common::dicom
