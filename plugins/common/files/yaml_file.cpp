#include "common/files/yaml_file.hpp"

#include <set>

#include <yaml-cpp/depthguard.h>

#include "toolkit/sdk/error.hpp"

namespace common {
namespace {

constexpr uintmax_t kMostBytes = 4 << 20;

/// These look like spaces, so a parser's own message would not help.
YAML::Node load_naming_odd_spaces(const std::string& text, const fs::path& path) try {
  return YAML::Load(text);
} catch (const YAML::ParserException&) {
  const size_t odd = std::min(text.find('\t'), text.find("\u00A0"));
  if (odd == std::string::npos) throw;
  throw tk::BadInput(place_in(path, text, odd), ": not valid YAML, and this line has a ",
                     text[odd] == '\t' ? "tab" : "no-break space", "; type plain spaces");
}

}  // namespace

YAML::Node read_yaml_map(const fs::path& path) try {
  if (std::error_code absent; fs::file_size(path, absent) > kMostBytes && !absent)
    throw tk::BadInput(path.string(), ": a YAML file may have at most 4 MiB");
  const YAML::Node root = load_naming_odd_spaces(read_text(path), path);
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
