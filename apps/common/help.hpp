#pragma once

#include <string>
#include <utility>
#include <vector>

#include "common/flags.hpp"
#include "host/recipe/recipe.hpp"

namespace toolkit::app {

using Rows = std::vector<std::pair<std::string, std::string>>;

/// A heading over two columns, the second of them wrapped. "" if there are no rows.
std::string format_rows(const std::string& heading, const Rows& rows);

Rows flag_rows(const Flags& flags);

/// "name=value" and what the option means and takes.
Rows::value_type option_row(const std::string& key, const Option& option, const Json& value);

/// Every key of a recipe with its value: the components' options, then the host's.
std::string describe_recipe(const Recipe& recipe, const Registry& registry);

}  // namespace toolkit::app
