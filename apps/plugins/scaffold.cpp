#include "plugins/scaffold.hpp"

#include <algorithm>
#include <map>

#include <boost/algorithm/string/replace.hpp>

#include "host/base/error.hpp"
#include "templates.hpp"

namespace toolkit::app {
namespace {

/// It must serve as a file's name, a YAML string, a CMake target and a package's name.
void require_plain_name(const std::string& name) {
  const Strings reserved{"null", "true", "false", "off", "none", "use"};
  if (name.empty() || name.front() < 'a' || name.front() > 'z' || name.size() > 64 ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos ||
      std::ranges::count(reserved, name) != 0) {
    throw InputError(
        "'{}' cannot name a plugin; begin with a lower-case letter, and use only those, digits and "
        "underscores, as in my_net (and none of {})",
        name, join(reserved));
  }
}

}  // namespace

Strings write_project(const std::string& kind, const std::string& name, const fs::path& folder) {
  Strings kinds;
  std::map<std::string, std::string> files;  // A kind's own take the place of the shared ones.
  for (const auto& [owner, file, text] : kTemplates) {
    if (owner == kind) files[file] = text;
    if (owner == std::string("shared")) {
      files.try_emplace(file, text);
    } else if (std::ranges::count(kinds, owner) == 0) {
      kinds.emplace_back(owner);
    }
  }
  if (std::ranges::count(kinds, kind) == 0) {
    throw InputError("'{}' is no kind of component{} (the kinds are {})", kind,
                     suggestion(kind, kinds), join(kinds));
  }
  require_plain_name(name);
  if (fs::exists(folder) && !(fs::is_directory(folder) && fs::is_empty(folder)))
    throw InputError("{} exists already; remove it, or name another folder with --out",
                     folder.string());

  const std::string usage = files.extract("usage.txt").mapped();
  Strings written;
  for (auto [file, text] : files) {
    boost::replace_all(text, "@usage@\n", usage);
    boost::replace_all(text, "my_plugin", name);
    const std::string& named =
        written.emplace_back(boost::replace_all_copy(file, "my_plugin", name));
    fs::create_directories(folder);
    write_atomically(folder / named, text);
  }
  return written;
}

}  // namespace toolkit::app
