#pragma once

#include <string>
#include <vector>

#include "host/base/error.hpp"
#include "host/base/files.hpp"
#include "host/manifest/manifest.hpp"

namespace toolkit {

struct PluginFile {
  fs::path path;
  Manifest manifest;    ///< With a problem, only its name is set, from the file's.
  std::string problem;  ///< Why the plugin cannot be used, or "".

  /// Where its package may keep trained weights: NAME.safetensors beside NAME.so.
  fs::path weights() const { return fs::path(path).replace_extension(".safetensors"); }
};

struct UnusablePlugin : InputError {
  UnusablePlugin(const fs::path& path, const std::string& why)
      : InputError("{}: this plugin cannot be used: {}", path.string(), why), reason(why) {}

  std::string reason;
};

/// `extra`, then TOOLKIT_PLUGIN_PATH, the user's data folder and the installation's folder.
std::vector<fs::path> plugin_search_path(const std::vector<fs::path>& extra);

/// The plugins in some folders, known by their manifests: none of their code has run. Of two with
/// one name, the first found hides the other.
class Registry {
 public:
  /// A file in the place of a folder stands for itself.
  explicit Registry(const std::vector<fs::path>& folders);

  const std::vector<fs::path>& folders() const { return folders_; }
  /// Broken ones too.
  const std::vector<PluginFile>& plugins() const { return plugins_; }
  /// Those that an earlier one of the same name hides.
  const std::vector<PluginFile>& hidden() const { return hidden_; }
  Strings plugins_with_recipes() const;
  std::vector<const ComponentInfo*> components(const std::string& kind) const;

  /// Each throws if there is none of that name, or if it is broken.
  const PluginFile& plugin(const std::string& name) const;
  const ComponentInfo& component(const std::string& kind, const std::string& name) const;

 private:
  /// For a message about something missing, which a broken plugin may have had.
  std::string broken_note() const;

  std::vector<fs::path> folders_;
  std::vector<PluginFile> plugins_;
  std::vector<PluginFile> hidden_;
};

}  // namespace toolkit
