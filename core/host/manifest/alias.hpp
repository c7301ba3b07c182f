#pragma once

#include <string>
#include <vector>

#include "host/base/json.hpp"

namespace toolkit {

/// One value that the user set on the command line.
struct Setting {
  std::string key;
  Json value;
  std::string origin;  ///< The flag, as typed.
};

/// A flag of another program that a plugin translates to recipe keys.
struct Alias {
  std::string flag;  ///< Without its dashes.
  std::string help;
  std::string
      key;         ///< Takes the flag's value, unless that is one of `values`. Commas part several.
  Json values;     ///< From a value, in any letter case, to a map of keys and what they become.
  Json otherwise;  ///< The same map, for any other value.

  std::string prefix;      ///< Goes before the value that `key` takes.
  bool is_switch = false;  ///< It takes no value, and means `otherwise`.

  std::vector<Setting> translate(const std::string& value) const;
};

/// Reads a manifest's map from flags to their declarations.
std::vector<Alias> parse_aliases(const Json& declarations);

}  // namespace toolkit
