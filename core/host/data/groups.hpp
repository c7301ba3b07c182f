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

enum class Certainty : uint8_t { kCertain, kLikely, kGuessed };

/// One reason for samples to stay together.
struct Tie {
  std::string meaning;  ///< Completes "the samples are".
  Certainty certainty;
  Strings keys{};  ///< One for each sample. Those with the same belong together, unless it is "".
};

/// Merges the groups that a tie connects, also by way of others. Each takes the least of its names.
Strings join_groups(const Strings& groups, const std::vector<Tie>& ties);

int64_t count_groups(const Strings& groups);

/// Marks about `fraction` of the samples, in whole groups: at least one group, and never all.
/// There must be two groups or more. The order of the samples does not matter.
std::vector<bool> hold_out(const Strings& groups, double fraction, int64_t seed);

/// The same, but it passes over a group that would make that more than twice as many, unless every
/// group would.
std::vector<bool> hold_out_closely(const Strings& groups, double fraction, int64_t seed);

struct Fold {
  int64_t number;  ///< From 1.
  int64_t count;
};

/// From "K/N".
Fold parse_fold(const std::string& fold);

/// Marks part K of N, given as "K/N" with K from 1. The N parts hold each sample once.
std::vector<bool> take_fold(const Strings& groups, const std::string& fold, int64_t seed);

}  // namespace toolkit
