#pragma once

#include <string>

#include "host/base/json.hpp"

namespace toolkit {

/// Parses one YAML document. `origin` names it in errors. A repeated key is an error.
Json parse_yaml(const std::string& text, const std::string& origin);

/// What unquoted YAML text stands for: null, a bool, a number, or itself.
Json parse_scalar(const std::string& text);

/// YAML that `parse_yaml` reads back to the same tree.
std::string to_yaml(const Json& value);

}  // namespace toolkit
