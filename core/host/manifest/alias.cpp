#include "host/manifest/alias.hpp"

#include "host/base/error.hpp"
#include "host/manifest/option.hpp"

namespace toolkit {

std::vector<Setting> Alias::translate(const std::string& value) const {
  const std::string origin(
      trim(fmt::format("{}{} {}", flag.size() == 1 ? "-" : "--", flag, value)));
  const Json* meaning = otherwise.is_null() ? nullptr : &otherwise;
  for (const auto& [word, keys] : values.items()) {
    if (lowercase(word) == lowercase(value)) meaning = &keys;
  }
  std::vector<Setting> settings;
  if (meaning != nullptr) {
    for (const auto& [name, item] : meaning->items()) settings.push_back({name, item, origin});
  }
  if (meaning == nullptr || meaning == &otherwise) {
    for (const std::string& name : split(key, ','))
      settings.push_back({name, prefix + value, origin});
  }
  if (meaning != nullptr || !key.empty()) return settings;
  throw InputError("{}: the value must be one of {}", origin, join(names_of(values)));
}

std::vector<Alias> parse_aliases(const Json& declarations) {
  std::vector<Alias> aliases;
  for (const auto& [flag, declaration] : declarations.items()) {
    require_known_keys(declaration, {"help", "key", "values", "otherwise", "prefix", "switch"},
                       fmt::format("alias '{}'", flag));
    aliases.push_back({.flag = flag,
                       .help = declaration.value("help", ""),
                       .key = declaration.value("key", ""),
                       .values = member(declaration, "values"),
                       .otherwise = member(declaration, "otherwise"),
                       .prefix = declaration.value("prefix", ""),
                       .is_switch = declaration.value("switch", false)});
  }
  return aliases;
}

}  // namespace toolkit
