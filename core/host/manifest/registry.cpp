#include "host/manifest/registry.hpp"

#include <algorithm>

#include <dlfcn.h>

#include "host/base/error.hpp"
#include "host/manifest/elf.hpp"
#include "toolkit/abi/plugin.h"

namespace toolkit {
namespace {

fs::path installed_plugin_folder() {
  Dl_info library{};
  if (dladdr(reinterpret_cast<const void*>(&installed_plugin_folder), &library) == 0) return {};
  return fs::weakly_canonical(library.dli_fname).parent_path() / "plugins";
}

PluginFile examine(const fs::path& path) {
  PluginFile file{path, {}, ""};
  try {
    const std::string section = read_elf_section(path, TK_MANIFEST_SECTION);
    file.manifest = parse_manifest(section.substr(0, section.find('\0')));
  } catch (const Error& error) {
    file.manifest.name = path.stem().string();
    file.problem = error.what();
  }
  return file;
}

std::vector<fs::path> libraries_in(const fs::path& folder) {
  std::vector<fs::path> paths;
  if (is_plain_file(folder)) return {folder};
  for (const auto& entry : entries_of(folder)) {
    const bool hidden = entry.path().filename().string().starts_with('.');
    if (entry.path().extension() == ".so" && !hidden) paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

}  // namespace

std::vector<fs::path> plugin_search_path(const std::vector<fs::path>& extra) {
  std::vector<fs::path> folders;
  for (const fs::path& folder : extra) {
    if (!fs::is_directory(folder)) {
      throw InputError("--plugin-path {}: no such folder; name the folder that holds the .so files",
                       folder.string());
    }
    folders.push_back(fs::absolute(folder));
  }
  for (const std::string& folder : split(environment("TOOLKIT_PLUGIN_PATH"), ':')) {
    // Unlike in PATH, an empty element does not mean the current folder.
    if (!folder.empty()) folders.push_back(fs::absolute(folder));
  }
  if (const fs::path data = user_data_folder(); !data.empty()) folders.push_back(data / "plugins");
  folders.push_back(installed_plugin_folder());
  return folders;
}

Registry::Registry(const std::vector<fs::path>& folders) : folders_(folders) {
  for (const fs::path& folder : folders) {
    for (const fs::path& path : libraries_in(folder)) {
      PluginFile file = examine(path);
      const bool hidden = std::ranges::any_of(plugins_, [&](const PluginFile& found) {
        return found.manifest.name == file.manifest.name;
      });
      (hidden ? hidden_ : plugins_).push_back(std::move(file));
    }
  }
}

Strings Registry::plugins_with_recipes() const {
  Strings names;
  for (const PluginFile& file : plugins_) {
    if (!file.manifest.recipe.is_null()) names.push_back(file.manifest.name);
  }
  return names;
}

std::vector<const ComponentInfo*> Registry::components(const std::string& kind) const {
  std::vector<const ComponentInfo*> found;
  for (const PluginFile& file : plugins_) {
    for (const ComponentInfo& component : file.manifest.components) {
      if (component.kind == kind) found.push_back(&component);
    }
  }
  return found;
}

const PluginFile& Registry::plugin(const std::string& name) const {
  Strings names;
  for (const PluginFile& file : plugins_) {
    names.push_back(file.manifest.name);
    if (file.manifest.name != name) continue;
    if (!file.problem.empty()) throw UnusablePlugin(file.path, file.problem);
    return file;
  }
  for (const ComponentInfo* model : components("model")) {
    if (std::ranges::count(model->other_names, name) != 0) return plugin(model->plugin);
  }
  throw InputError("no plugin is named '{}'{} (see toolkit-plugins list, and --plugin-path){}",
                   name, suggestion(name, names), broken_note());
}

const ComponentInfo& Registry::component(const std::string& kind, const std::string& name) const {
  Strings names;
  for (const ComponentInfo* component : components(kind)) {
    if (component->name == name || std::ranges::count(component->other_names, name) != 0) {
      return *component;
    }
    names.push_back(component->name);
  }
  for (const PluginFile& file : plugins_) {
    if (file.manifest.name == name && !file.problem.empty())
      throw UnusablePlugin(file.path, file.problem);
  }
  throw InputError("no {} is named '{}'{} (there are: {}){}", kind, name, suggestion(name, names),
                   join(names), broken_note());
}

std::string Registry::broken_note() const {
  std::string note;
  for (const PluginFile& file : plugins_) {
    if (file.problem.empty()) continue;
    note += fmt::format("; note that {} cannot be used: {}", file.path.string(), file.problem);
  }
  return note;
}

}  // namespace toolkit
