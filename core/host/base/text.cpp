#include "host/base/text.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <numeric>

#include <boost/algorithm/string/replace.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <boost/locale/utf.hpp>
#include <fmt/format.h>
#include <utf8proc.h>
#include <xxhash.h>

namespace toolkit {
namespace {

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

std::string from_utf16(const std::string& bytes, bool big_endian) {
  std::u16string units;
  for (size_t i = 0; i + 1 < bytes.size(); i += 2) {
    const auto low = static_cast<unsigned char>(bytes[big_endian ? i + 1 : i]);
    const auto high = static_cast<unsigned char>(bytes[big_endian ? i : i + 1]);
    units.push_back(static_cast<char16_t>(high << 8 | low));
  }
  return boost::locale::conv::utf_to_utf<char>(units);
}

template <class T>
std::optional<T> parse_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string lowercase(std::string text) {
  for (char& letter : text) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return text;
}

Strings split(std::string_view text, char separator) {
  Strings parts;
  if (trim(text).empty()) return parts;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    parts.emplace_back(trim(text.substr(start, end - start)));
    start = end + 1;
  }
  return parts;
}

std::string join(const Strings& parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

bool is_within(const std::string& name, const Strings& scopes) {
  return std::ranges::any_of(scopes, [&](const std::string& scope) {
    return name == scope || name.starts_with(scope + ".");
  });
}

std::string shell_word(const std::string& text) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("_./:+,@-").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return text;
  return "'" + boost::replace_all_copy(text, "'", R"('\'')") + "'";
}

std::string join_some(const Strings& parts, size_t most) {
  if (parts.size() <= most) return join(parts);
  const Strings shown(parts.begin(), parts.begin() + static_cast<std::ptrdiff_t>(most));
  return fmt::format("{} and {} more", join(shown), parts.size() - most);
}

std::string suggestion(const std::string& word, const Strings& candidates) {
  const auto last_part = [](const std::string& key) { return key.substr(key.rfind('.') + 1); };
  const std::string* best = nullptr;
  size_t least = std::max<size_t>(2, last_part(word).size() / 3) + 1;
  for (const std::string& candidate : candidates) {
    // A key given in the wrong section is found by its last part.
    const size_t distance = std::min(edit_distance(lowercase(word), lowercase(candidate)),
                                     edit_distance(last_part(word), last_part(candidate)) + 1);
    if (distance < least) {
      least = distance;
      best = &candidate;
    }
  }
  return best != nullptr ? fmt::format("; did you mean '{}'?", *best) : "";
}

std::optional<int64_t> parse_int(std::string_view text) { return parse_number<int64_t>(text); }

std::optional<double> parse_float(std::string_view text) {
  const std::optional<double> value = parse_number<double>(text);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

std::optional<double> parse_duration(std::string_view text) {
  if (text.empty()) return std::nullopt;
  double seconds = 0;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("smhd"), text.size());
    const std::optional<double> amount = parse_float(text.substr(0, end));
    if (!amount || *amount < 0) return std::nullopt;
    const char unit = end < text.size() ? text[end] : 's';
    seconds += *amount * (unit == 'd' ? 86400 : unit == 'h' ? 3600 : unit == 'm' ? 60 : 1);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return seconds;
}

std::string format_duration(double seconds) {
  const auto whole = static_cast<int64_t>(seconds);
  const int64_t days = whole / 86400;
  const std::string clock =
      fmt::format("{}:{:02}:{:02}", whole / 3600 % 24, whole / 60 % 60, whole % 60);
  return days == 0 ? clock : fmt::format("{} day{}, {}", days, days == 1 ? "" : "s", clock);
}

std::string format_count(int64_t count) { return fmt::format("{}", fmt::group_digits(count)); }

std::string decode_text(const std::string& bytes) {
  const bool big_endian = bytes.starts_with("\xFE\xFF");
  const bool wide = big_endian || bytes.starts_with("\xFF\xFE");
  std::string text = wide ? from_utf16(bytes, big_endian) : bytes;
  while (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  for (size_t at = 0; (at = text.find('\r', at)) != std::string::npos; ++at) {
    if (text[at + 1] != '\n') text[at] = '\n';
  }
  return text;
}

std::string printable(std::string_view text, Lines lines) {
  namespace utf = boost::locale::utf;
  std::string shown;
  for (auto at = text.begin(); at != text.end();) {
    const auto start = at;
    utf::code_point point = utf::utf_traits<char>::decode(at, text.end());
    // A terminal that is not set to UTF-8 takes such a byte for the character of that number.
    if (point == utf::illegal || point == utf::incomplete) {
      point = static_cast<unsigned char>(*start);
      at = start + 1;
    }
    const bool is_control = point < 0x20 || (point >= 0x7F && point < 0xA0);
    if (!is_control || point == '\t' || (point == '\n' && lines == Lines::kSeveral)) {
      shown.append(start, at);
    } else {
      shown += fmt::format("\\u{:04x}", point);
    }
  }
  return shown;
}

std::string composed(const std::string& name) {
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> bytes(
      utf8proc_NFC(reinterpret_cast<const utf8proc_uint8_t*>(name.c_str())), std::free);
  if (!bytes) return name;
  return boost::replace_all_copy(std::string(reinterpret_cast<const char*>(bytes.get())), "\u00A0",
                                 " ");
}

std::string checksum_of(std::string_view bytes) {
  return fmt::format("{:016x}", XXH3_64bits(bytes.data(), bytes.size()));
}

}  // namespace toolkit
