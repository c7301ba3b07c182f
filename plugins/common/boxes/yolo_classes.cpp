#include "common/boxes/yolo_classes.hpp"

#include <algorithm>
#include <cmath>

#include "common/files/names.hpp"
#include "toolkit/sdk/context.hpp"

namespace yolo {
namespace {

constexpr double kMostUnnamedClasses = 10'000;

bool is_below(const fs::path& folder, const fs::path& root) {
  const fs::path way = folder.lexically_relative(root);
  return !way.empty() && *way.begin() != ".." && *way.begin() != ".";
}

/// In the folder, or in one above it within the dataset.
std::optional<fs::path> nearest_list(const fs::path& folder, const fs::path& root) {
  for (const char* name : {"classes.txt", "obj.names"}) {
    if (auto file = common::find_file(folder, name)) return file;
  }
  return is_below(folder, root) ? nearest_list(folder.parent_path(), root) : std::nullopt;
}

/// Says which class the two number differently; "" if none.
std::string dispute(const Names& here, const Names& there, const fs::path& other_file) {
  std::map<std::string, int64_t> numbers;
  for (const auto& [number, name] : there) numbers.emplace(common::folded(name), number);
  for (const auto& [number, name] : here) {
    const auto other = numbers.find(common::folded(name));
    if (other == numbers.end() || (there.contains(number) && there.at(number) == name)) continue;
    if (other->second != number) {
      return tk::concat("'", name, "' is class ", number, " here, but ", other->second, " in ",
                        other_file.string());
    }
  }
  return "";
}

}  // namespace

Classes::Classes(const Layout& layout, const std::vector<fs::path>& folders,
                 const std::vector<std::string>& fixed)
    : usual_(layout.names) {
  add(usual_, layout.names_file);
  read_lists(layout, folders);
  if (is_yaml(layout.names_file)) {
    hold_against_yaml(layout);
  } else {
    choose_for_the_rest(layout, folders);
  }
  if (!usual_.empty()) return;
  for (const std::string& name : fixed) usual_.emplace(usual_.size(), name);
  all_ = fixed;
  if (usual_.empty()) invent(layout.class_count);
  invents_ = usual_.empty();
}

void Classes::read_lists(const Layout& layout, const std::vector<fs::path>& folders) {
  for (const fs::path& folder : folders) {
    const std::optional<fs::path> file = nearest_list(folder, layout.root);
    if (!file) continue;
    const auto [list, is_new] = lists_.try_emplace(*file);
    if (is_new) list->second = read_class_list(*file);
    if (list->second.empty()) {
      lists_.erase(list);
    } else {
      list_of_[folder] = *file;
    }
  }
}

/// The YAML file names the classes. If a list among the labels contradicts it, either may be stale.
void Classes::hold_against_yaml(const Layout& layout) {
  for (const auto& [file, names] : lists_) {
    const std::string message = dispute(names, usual_, layout.names_file);
    if (message.empty()) continue;
    if (!is_below(file.parent_path(), layout.root)) {
      tk::report_problem(TK_WARNING, file, message + ", whose numbers are used");
      continue;
    }
    tk::report_problem(TK_ERROR, file,
                       message + "; remove this list if it is stale, or else that file's 'names'");
    for (const auto& [folder, list] : list_of_) {
      if (list == file) doubtful_.insert(folder);
    }
  }
  list_of_.clear();
}

/// A folder without a list has that of the others, if they all have the same.
void Classes::choose_for_the_rest(const Layout& layout, const std::vector<fs::path>& folders) {
  if (lists_.empty()) return;
  for (const auto& [file, names] : lists_) {
    if (file != layout.names_file) add(names, file);
  }
  const auto longest =
      std::ranges::max_element(lists_, {}, [](const auto& list) { return list.second.size(); });
  usual_ = longest->second;
  const auto rival = std::ranges::find_if(
      lists_, [&](const auto& list) { return !std::ranges::includes(usual_, list.second); });
  for (const fs::path& folder : folders) {
    if (rival == lists_.end() || list_of_.contains(folder)) continue;
    doubtful_.insert(folder);
    tk::report_problem(TK_ERROR, folder,
                       tk::concat("it has no classes.txt, and ", longest->first.string(), " and ",
                                  rival->first.string(), " differ; copy the right one into it"));
  }
}

void Classes::add(const Names& names, const fs::path& file) {
  const std::set<std::string> earlier(all_.begin(), all_.end());
  std::set<std::string> seen;
  for (const auto& [number, name] : names) {
    if (!seen.insert(name).second) {
      tk::report_problem(TK_WARNING, file, "two classes are called '" + name + "', and are one");
    } else if (!earlier.contains(name)) {
      all_.push_back(name);
    }
  }
}

void Classes::invent(int64_t count) {
  for (int64_t number = std::ssize(usual_); number < count; ++number)
    all_.push_back(usual_[number] = tk::concat("class_", number));
}

const std::string& Classes::name_of(double number, const fs::path& folder) {
  if (number < 0 || number > 1e9 || number != std::trunc(number))
    throw tk::BadInput("the class ", number, " must be a whole number from 0");
  if (invents_ && number < kMostUnnamedClasses) invent(std::llround(number) + 1);
  const auto own = list_of_.find(folder);
  const Names& names = own != list_of_.end() ? lists_.at(own->second) : usual_;
  const auto named = names.find(std::llround(number));
  if (named != names.end()) return named->second;
  throw tk::BadInput("the class ", number, " has no name: there are ", names.size(),
                     " names, and numbers count from 0");
}

}  // namespace yolo
