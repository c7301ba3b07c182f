#include "common/files/locate.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "common/files/names.hpp"
#include "common/files/pairs.hpp"
#include "toolkit/sdk/context.hpp"

namespace common {
namespace {

std::optional<fs::path> find_exactly(const std::vector<fs::path>& folders, const fs::path& name) {
  for (const fs::path& folder : folders) {
    fs::path path = folder / name;
    if (std::error_code absent; fs::is_regular_file(path, absent)) return path;
  }
  return std::nullopt;
}

}  // namespace

std::optional<fs::path> LooseSearch::find(const std::vector<fs::path>& folders,
                                          const fs::path& name) {
  for (const fs::path& tail : tails_of(name)) {
    if (auto found = find_exactly(folders, tail)) return found;
    for (const fs::path& folder : folders) {
      if (auto found = in_any_case(folder, tail)) return found;
    }
  }
  return std::nullopt;
}

std::optional<fs::path> LooseSearch::in_any_case(fs::path folder, const fs::path& name) {
  for (const fs::path& part : name) {
    const Listing& listing = listing_of(folder);
    const auto found = listing.find(folded(part));
    if (found == listing.end() || found->second.empty()) return std::nullopt;
    folder /= found->second;
  }
  std::error_code absent;
  return fs::is_regular_file(folder, absent) ? std::optional(folder) : std::nullopt;
}

const LooseSearch::Listing& LooseSearch::listing_of(const fs::path& folder) {
  const auto [known, is_new] = listings_.try_emplace(folder);
  if (!is_new) return known->second;
  std::error_code absent;
  for (const fs::path& entry : fs::directory_iterator(folder, absent)) {
    const auto [named, is_first] =
        known->second.emplace(folded(entry.filename()), entry.filename());
    if (!is_first) named->second.clear();
  }
  return known->second;
}

std::vector<fs::path> tails_of(const fs::path& path) {
  std::vector<fs::path> tails;
  for (const fs::path& part : path.lexically_normal().relative_path()) {
    if (part.empty() || part == "." || part == "..") continue;
    tails.emplace_back();
    for (fs::path& tail : tails) tail /= part;
  }
  return tails;
}

std::vector<fs::path> locate_files(const std::vector<std::string>& names,
                                   const std::vector<fs::path>& folders, const std::string& place) {
  const auto given = [&](size_t i) { return portable_path(names[i]).lexically_normal(); };
  std::vector<fs::path> paths(names.size());
  std::vector<size_t> moved;
  LooseSearch search;
  for (size_t i = 0; i < names.size(); ++i) {
    tk::throw_if_cancelled();
    std::optional<fs::path> found = find_exactly(folders, given(i));
    if (!found) {
      found = search.find(folders, given(i));
      if (found) moved.push_back(i);
    }
    paths[i] = found ? std::move(*found) : folders.front() / given(i);
  }
  if (moved.empty()) return paths;

  std::unordered_map<std::string, std::set<std::string>> claims;
  for (size_t i = 0; i < names.size(); ++i) claims[paths[i]].insert(given(i));
  std::erase_if(moved, [&](size_t i) {
    const bool ambiguous = claims[paths[i]].size() > 1;
    if (ambiguous) paths[i] = folders.front() / given(i);
    return ambiguous;
  });
  if (!moved.empty()) {
    tk::report_problem(TK_WARNING, place,
                       tk::concat(moved.size(), " images are not at their paths, but were found: ",
                                  names[moved[0]], " as ", paths[moved[0]].string()));
  }
  return paths;
}

std::map<std::string, fs::path> split_image_folders(const fs::path& root) {
  std::map<std::string, fs::path> folders;
  if (const auto images = child_folder(root, "image")) folders = split_folders(*images);
  for (const auto& [split, folder] : split_folders(root)) {
    if (const auto images = child_folder(folder, "image")) folders.try_emplace(split, *images);
  }
  return folders;
}

void warn_of_unlisted(const std::vector<std::string>& listed) {
  std::map<std::string_view, std::unordered_set<std::string_view>> by_folder;
  for (const std::string_view path : listed) {
    const size_t name = path.rfind('/') + 1;
    by_folder[path.substr(0, name)].insert(path.substr(name));
  }
  for (const auto& [with_slash, names] : by_folder) {
    const fs::path folder = fs::path(with_slash).parent_path();
    std::vector<std::string> left = file_names_in(folder);
    std::erase_if(left, [&known = names](const std::string& name) {
      return known.contains(name) || !is_image_file(name);
    });
    if (left.empty()) continue;
    tk::report_problem(TK_WARNING, folder,
                       tk::concat(left.size(), " images, such as ", std::ranges::min(left),
                                  ", are listed nowhere, and are not used"));
  }
}

}  // namespace common
