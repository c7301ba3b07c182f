#include "host/base/printable.hpp"

#include <boost/locale/utf.hpp>
#include <fmt/format.h>

namespace toolkit {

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

}  // namespace toolkit
