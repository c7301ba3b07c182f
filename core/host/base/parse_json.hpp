#pragma once

#include <string>

#include "host/base/json.hpp"

namespace toolkit {

/// Parses JSON from outside. `origin` names it in errors. Copying and printing a tree recurse, so
/// one that is nested more than 64 levels deep is refused.
Json parse_json(const std::string& text, const std::string& origin);

}  // namespace toolkit
