#pragma once

#include <optional>
#include <string>

namespace toolkit {

/// What a stored recipe has in the place of a path of this machine: ".../NAME#DIGEST".
struct HiddenPath {
  std::string name;
  std::string digest;  ///< 32 hexadecimal digits.

  std::string text() const { return kPrefix + name + "#" + digest; }

  /// Nothing if the text has another form.
  static std::optional<HiddenPath> parse(const std::string& text) {
    const size_t mark = text.find_last_not_of("0123456789abcdef");
    if (!text.starts_with(kPrefix) || text[mark] != '#' || text.size() - mark != 33)
      return std::nullopt;
    const size_t start = std::string_view(kPrefix).size();
    return HiddenPath{text.substr(start, mark - start), text.substr(mark + 1)};
  }

 private:
  static constexpr const char* kPrefix = ".../";
};

}  // namespace toolkit
