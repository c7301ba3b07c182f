#include "host/results/result_list.hpp"

#include <algorithm>
#include <sstream>

#include <fcntl.h>
#include <fmt/format.h>

namespace toolkit {
namespace {

std::string on_one_line(std::string name) {
  std::ranges::replace(name, '\n', '?');
  return name;
}

std::string list_line(const ResultList::Entry& entry) {
  return fmt::format("{} {} {}\n", entry.checksum, entry.partial ? "partial" : "whole",
                     on_one_line(entry.name));
}

}  // namespace

ResultList::ResultList(const fs::path& folder) {
  if (!fs::exists(folder / kFile)) return;
  std::istringstream lines(read_bytes(folder / kFile));
  Entry entry;
  for (std::string state; std::getline((lines >> entry.checksum >> state).ignore(), entry.name);) {
    entry.partial = state == "partial";
    entries_[entry.name].push_back(entry);
  }
}

bool ResultList::has(const std::string& name) const { return entries_.contains(on_one_line(name)); }

const ResultList::Entry* ResultList::find(const std::string& name,
                                          const std::string& checksum) const {
  const auto named = entries_.find(on_one_line(name));
  if (named == entries_.end()) return nullptr;
  const std::vector<Entry>& versions = named->second;
  const auto found =
      std::ranges::find(versions.rbegin(), versions.rend(), checksum, &Entry::checksum);
  return found == versions.rend() ? nullptr : &*found;
}

void ResultList::add(const std::vector<Entry>& entries, const fs::path& folder) {
  std::string lines;
  for (const Entry& entry : entries) {
    entries_[on_one_line(entry.name)].push_back(entry);
    lines += list_line(entry);
  }
  if (!lines.empty()) File(folder / kFile, O_WRONLY | O_CREAT | O_APPEND).append(lines);
}

void ResultList::save(const fs::path& folder) const {
  std::string lines;
  for (const auto& [name, versions] : entries_) lines += list_line(versions.back());
  write_atomically(folder / kFile, lines);
}

}  // namespace toolkit
