#pragma once

#include <string>
#include <vector>

#include "host/base/json.hpp"
#include "host/config/alias.hpp"
#include "host/config/option.hpp"

namespace toolkit {

struct ComponentInfo {
  std::string plugin;
  std::string kind;
  std::string name;
  std::string summary;
  Strings other_names;
  Options options;
  Strings suffixes;     ///< A reader's: the files that it claims.
  std::string overlay;  ///< A dataset's: the writer that can draw its samples.
  Json description;     ///< A model's: the task that it is built for when no dataset is at hand.
};

/// What a plugin says of itself. docs/plugins.md gives the schema.
struct Manifest {
  std::string name;
  std::string version;
  std::string summary;
  std::string abi;
  std::vector<ComponentInfo> components;
  Json recipe;
  Json demo;
  std::vector<Alias> aliases;
};

/// Throws if the text is not a valid manifest, or needs an ABI that this host lacks.
Manifest parse_manifest(const std::string& yaml);

/// Throws unless this host can run a plugin that needs that version.
void require_abi(int64_t major, int64_t minor);

}  // namespace toolkit
