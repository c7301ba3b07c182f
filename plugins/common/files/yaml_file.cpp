#include "common/files/yaml_file.hpp"

#include <set>
#include <sstream>

#include <yaml-cpp/depthguard.h>

#include "toolkit/sdk/error.hpp"

namespace common {
namespace {

constexpr uintmax_t kMostBytes = 4 << 20;

/// YAML forbids tabs there. They are plain enough alone, but beside spaces their width is a guess.
std::string indented_with_spaces(const std::string& text, const fs::path& path) {
  std::istringstream lines(text);
  std::string result;
  size_t number = 0;
  size_t first_tabbed = 0;
  bool spaced = false;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    const size_t depth = std::min(line.find_first_not_of(" \t"), line.size());
    const auto tabs = static_cast<size_t>(std::ranges::count(line.substr(0, depth), '\t'));
    if (!trim(line).empty() && line[depth] != '#') {
      spaced = spaced || tabs < depth;
      if (tabs > 0 && first_tabbed == 0) first_tabbed = number;
    }
    result += std::string(depth + tabs, ' ') + line.substr(depth) + "\n";
  }
  if (!spaced || first_tabbed == 0) return result;
  throw tk::BadInput(path.string(), ":", first_tabbed,
                     ": the file is indented with both tabs and spaces; use only spaces");
}

/// It looks like a space, and comes with text that was copied from a web page.
YAML::Node load_naming_hard_spaces(const std::string& text, const fs::path& path) try {
  return YAML::Load(text);
} catch (const YAML::ParserException&) {
  const size_t hard = text.find("\u00A0");
  if (hard == std::string::npos) throw;
  throw tk::BadInput(place_in(path, text, hard),
                     ": not valid YAML, and this line has a no-break space; type a plain one");
}

}  // namespace

YAML::Node read_yaml_map(const fs::path& path) try {
  if (std::error_code absent; fs::file_size(path, absent) > kMostBytes && !absent)
    throw tk::BadInput(path.string(), ": a YAML file may have at most 4 MiB");
  const YAML::Node root =
      load_naming_hard_spaces(indented_with_spaces(read_text(path), path), path);
  if (!root.IsMap()) throw tk::BadInput(path.string(), ": it must be a YAML map, of 'key: value'");
  std::set<std::string> keys;
  for (const auto& entry : root) {
    if (!keys.insert(entry.first.Scalar()).second)
      throw tk::BadInput(place_of(path, entry.first), ": '", entry.first.Scalar(),
                         "' is given twice");
  }
  return root;
} catch (const YAML::DeepRecursion&) {
  throw tk::BadInput(path.string(), ": it is nested too deeply");
} catch (const YAML::Exception& error) {
  throw tk::BadInput(path.string(), ":", error.mark.line + 1, ": not valid YAML: ", error.msg);
}

std::string place_of(const fs::path& path, const YAML::Node& node) {
  return tk::concat(path.string(), ":", node.Mark().line + 1);
}

}  // namespace common
