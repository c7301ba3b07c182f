#pragma once

#include <string>
#include <vector>

#include "host/data/groups.hpp"

namespace toolkit {

/// A sample's name without the "#N" that counts the samples of one file.
std::string source_name(const std::string& name);

/// What the usual ways of naming files say of which samples belong together.
std::vector<Tie> ties_by_name(const Strings& names);

}  // namespace toolkit
