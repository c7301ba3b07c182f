#pragma once

#include <string>
#include <vector>

#include <nlohmann/json.hpp>

namespace toolkit {

/// The host's tree of plain values. Maps keep their order, which is a recipe's order of transforms.
using Json = nlohmann::ordered_json;

/// JSON text. Bytes that are not UTF-8, as file names may have, become U+FFFD.
inline std::string to_text(const Json& value, int indent = -1) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

/// A string as it is, and anything else as JSON.
inline std::string to_display(const Json& value) {
  return value.is_string() ? value.get<std::string>() : to_text(value);
}

/// The keys of a map, in its order.
inline std::vector<std::string> names_of(const Json& map) {
  std::vector<std::string> names;
  for (const auto& [name, value] : map.items()) names.push_back(name);
  return names;
}

/// `map[key]`, or null if there is no such thing.
inline const Json& member(const Json& map, const std::string& key) {
  static const Json null;
  const auto found = map.find(key);
  return found == map.end() ? null : *found;
}

/// Parses JSON from outside. `origin` names it in errors. Copying and printing a tree recurse, so
/// one that is nested more than 64 levels deep is refused.
Json parse_json(const std::string& text, const std::string& origin);

}  // namespace toolkit
