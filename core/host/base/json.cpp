#include "host/base/json.hpp"

#include <algorithm>

#include "host/base/error.hpp"

namespace toolkit {

Json parse_json(const std::string& text, const std::string& origin) {
  constexpr int kMostLevels = 64;
  const auto place = [&](size_t offset) {
    const std::string_view before = std::string_view(text).substr(0, offset);
    return fmt::format("{}:{}", origin, std::ranges::count(before, '\n') + 1);
  };
  int64_t depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (letter == '\\') ++i;
    if (letter == '"') quoted = !quoted;
    if (!quoted && (letter == ']' || letter == '}')) --depth;
    if (!quoted && (letter == '[' || letter == '{') && ++depth > kMostLevels)
      throw InputError("{}: it is nested more than {} levels deep", place(i), kMostLevels);
  }
  try {
    return Json::parse(text);
  } catch (const Json::parse_error& error) {
    throw InputError("{}: it is not valid JSON", place(error.byte - 1));
  } catch (const Json::out_of_range&) {
    throw InputError("{}: it holds a number that is too large", origin);
  }
}

}  // namespace toolkit
