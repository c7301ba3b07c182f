#include "host/data/groups.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <regex>
#include <unordered_map>
#include <unordered_set>

#include <boost/pending/disjoint_sets.hpp>
#include <boost/tokenizer.hpp>

#include "host/base/error.hpp"
#include "host/base/files.hpp"
#include "host/base/random.hpp"

namespace toolkit {
namespace {

Strings groups_by_pattern(const Strings& names, const std::string& pattern) try {
  const std::regex expression(pattern);
  Strings groups;
  for (const std::string& name : names) {
    const std::string file = fs::path(name).filename().string();
    std::smatch match;
    if (!std::regex_search(file, match, expression)) {
      throw InputError("data.group_pattern '{}' does not match '{}'; it must match every file name",
                       pattern, file);
    }
    groups.push_back(match.str(match.size() > 1 ? 1 : 0));
  }
  return groups;
} catch (const std::regex_error& error) {
  throw InputError("data.group_pattern '{}' is not a regular expression: {}", pattern,
                   error.what());
}

/// The one that most lines have. Spreadsheets write semicolons or tabs in some locales.
std::string delimiter_of(const Strings& lines) {
  return std::ranges::max(Strings{"\t", ";", ","}, {}, [&](const std::string& mark) {
    return std::ranges::count_if(
        lines, [&](const std::string& line) { return line.find(mark) != std::string::npos; });
  });
}

Strings csv_cells(const std::string& line, const std::string& separator) {
  using Separator = boost::escaped_list_separator<char>;
  Strings cells;
  for (const auto& cell : boost::tokenizer<Separator>(line, Separator("", separator, "\""))) {
    cells.emplace_back(trim(cell));
  }
  return cells;
}

/// A header or a title needs no care: no sample has its name.
Strings groups_by_csv(const Strings& names, const std::string& path) {
  std::map<std::string, std::string> table;
  // Rows that are not used may be in any encoding.
  const Strings lines = split(decode_text(read_bytes(path)), '\n');
  const std::string delimiter = delimiter_of(lines);
  int line_number = 0;
  for (const std::string& line : lines) {
    ++line_number;
    const Strings cells = csv_cells(line, delimiter);
    if (cells.size() < 2 || cells[0].empty() || cells[1].empty()) continue;
    const std::string& group = table.try_emplace(composed(cells[0]), cells[1]).first->second;
    if (group != cells[1]) {
      throw InputError(
          "{}:{}: '{}' is in the group '{}' already; give it one row, as: file name,group", path,
          line_number, cells[0], group);
    }
  }
  Strings groups;
  for (const std::string& given : names) {
    const std::string name = composed(given);
    auto row = table.find(name);
    if (row == table.end()) row = table.find(fs::path(name).filename().string());
    if (row == table.end()) row = table.find(fs::path(name).stem().string());
    if (row == table.end()) {
      read_text(path);  // Throws if the encoding is the cause.
      throw InputError("{}: no row gives a group for '{}'; add one, as: file name,group", path,
                       name);
    }
    groups.push_back(row->second);
  }
  return groups;
}

/// Each group's samples, with the groups in a seeded order.
std::vector<std::vector<size_t>> shuffled_members(const Strings& groups, int64_t seed) {
  std::map<std::pair<uint64_t, std::string>, std::vector<size_t>> ordered;
  for (size_t i = 0; i < groups.size(); ++i) {
    ordered[{(RandomKey(seed) / "split" / groups[i]).draw(), groups[i]}].push_back(i);
  }
  std::vector<std::vector<size_t>> members;
  members.reserve(ordered.size());
  for (auto& [key, samples] : ordered) members.push_back(std::move(samples));
  return members;
}

/// Takes groups in a seeded order, while that makes at most `excess` times the wanted number.
std::vector<bool> hold_out_groups(const Strings& groups, double fraction, int64_t seed,
                                  double excess) {
  const auto members = shuffled_members(groups, seed);
  if (members.size() < 2) {
    throw InputError(
        "the training split is a single sample or group, such as one photo or patient, so none can "
        "be held out for validation; add data, change the grouping, or set data.val_split=none");
  }
  const auto wanted = std::max(1L, std::lround(fraction * static_cast<double>(groups.size())));
  std::vector<bool> marked(groups.size());
  int64_t count = 0;
  const auto take = [&](const std::vector<size_t>& group) {
    for (const size_t sample : group) marked[sample] = true;
    count += std::ssize(group);
  };
  for (const std::vector<size_t>& group : members) {
    const int64_t more = count + std::ssize(group);
    if (count >= wanted || more == std::ssize(groups)) break;
    if (static_cast<double>(more) <= excess * static_cast<double>(wanted)) take(group);
  }
  if (count == 0)
    take(*std::ranges::min_element(members, {}, [](const auto& group) { return group.size(); }));
  return marked;
}

}  // namespace

Strings assign_groups(const Strings& names, const Grouping& grouping) {
  if (!grouping.pattern.empty() && !grouping.csv.empty()) {
    throw InputError("data.group_pattern and data.group_csv are both set; give only one");
  }
  if (!grouping.pattern.empty()) return groups_by_pattern(names, grouping.pattern);
  return grouping.csv.empty() ? names : groups_by_csv(names, grouping.csv);
}

Strings join_groups(const Strings& groups, const std::vector<Tie>& ties) {
  boost::disjoint_sets_with_storage<> sets(groups.size());
  const auto join_equal = [&](const Strings& keys) {
    std::unordered_map<std::string_view, size_t> first;
    for (size_t i = 0; i < keys.size(); ++i) {
      if (!keys[i].empty()) sets.union_set(first.try_emplace(keys[i], i).first->second, i);
    }
  };
  join_equal(groups);
  for (const Tie& tie : ties) join_equal(tie.keys);
  Strings joined = groups;
  for (size_t i = 0; i < groups.size(); ++i) {
    std::string& least = joined[sets.find_set(i)];
    if (groups[i] < least) least = groups[i];
  }
  for (size_t i = 0; i < groups.size(); ++i) joined[i] = joined[sets.find_set(i)];
  return joined;
}

int64_t count_groups(const Strings& groups) {
  return std::ssize(std::unordered_set<std::string_view>(groups.begin(), groups.end()));
}

std::vector<bool> hold_out(const Strings& groups, double fraction, int64_t seed) {
  return hold_out_groups(groups, fraction, seed, HUGE_VAL);
}

std::vector<bool> hold_out_closely(const Strings& groups, double fraction, int64_t seed) {
  return hold_out_groups(groups, fraction, seed, 2);
}

Fold parse_fold(const std::string& fold) {
  const Strings parts = split(fold, '/');
  const int64_t number = parts.size() == 2 ? parse_int(parts[0]).value_or(0) : 0;
  const int64_t count = parts.size() == 2 ? parse_int(parts[1]).value_or(0) : 0;
  if (count < 2 || number < 1 || number > count) {
    throw InputError("--fold {}: give K/N, with N of 2 or more and K from 1 to N, such as 1/5",
                     fold);
  }
  return {number, count};
}

std::vector<bool> take_fold(const Strings& groups, const std::string& fold, int64_t seed) {
  const auto [chosen, count] = parse_fold(fold);
  auto members = shuffled_members(groups, seed);
  if (std::ssize(members) < count) {
    throw InputError("--fold {}: the training split has only {} samples or groups; use fewer folds",
                     fold, members.size());
  }
  // The largest groups go first, each to the smallest part.
  std::ranges::stable_sort(members, std::greater(), [](const auto& group) { return group.size(); });
  std::vector<size_t> sizes(count);
  std::vector<bool> marked(groups.size());
  for (const std::vector<size_t>& group : members) {
    const auto smallest = std::ranges::min_element(sizes);
    *smallest += group.size();
    for (const size_t sample : group) marked[sample] = smallest - sizes.begin() == chosen - 1;
  }
  return marked;
}

}  // namespace toolkit
