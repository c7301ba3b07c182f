// Which samples belong together, such as one patient's, and how to divide them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "host/base/text.hpp"

namespace toolkit {

struct Grouping {
  std::string pattern{};  ///< A regular expression over the file name; its first capture, if any.
  std::string csv{};      ///< A file of names and groups.
};

/// The group of each sample. With neither a pattern nor a file, each is a group of its own.
Strings assign_groups(const Strings& names, const Grouping& grouping);

/// Marks about `fraction` of the samples, in whole groups: at least one group, and never all.
/// There must be two groups or more. The order of the samples does not matter.
std::vector<bool> hold_out(const Strings& groups, double fraction, int64_t seed);

/// Marks part K of N, given as "K/N" with K from 1. The N parts hold each sample once.
std::vector<bool> take_fold(const Strings& groups, const std::string& fold, int64_t seed);

}  // namespace toolkit
