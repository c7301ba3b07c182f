#pragma once

#include <yaml-cpp/yaml.h>

#include "common/files/files.hpp"

namespace common {

/// A YAML file that is a map, in which no key is given twice. Aliases are not expanded, so read no
/// deeper into it than the format goes.
YAML::Node read_yaml_map(const fs::path& path);

/// "path:line".
std::string place_of(const fs::path& path, const YAML::Node& node);

}  // namespace common
