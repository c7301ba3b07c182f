#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/base/json.hpp"
#include "host/base/text.hpp"

namespace toolkit {

/// One setting, as a manifest or the host's own schema declares it.
struct Option {
  std::string name;
  std::string type;  ///< bool, int, float, string or path
  bool is_list = false;
  Json default_value;  ///< Null: the option may be left unset.
  std::optional<double> min;
  std::optional<double> max;
  Strings choices;
  std::string help;

  /// `value` as this option's type, checked against its range. Text from a command line is parsed,
  /// and a path is made absolute. `key` names the option in errors.
  Json coerce(const Json& value, const std::string& key) const;

  /// The declaration, in a manifest's own words.
  Json describe() const;
};

using Options = std::vector<Option>;

/// Reads a map from names to declarations.
Options parse_options(const Json& declarations);

const Option* find_option(const Options& options, const std::string& name);

/// Throws unless `map` is a map, or null, whose keys are all `known`. `what` names it.
void require_known_keys(const Json& map, const Strings& known, const std::string& what);

}  // namespace toolkit
