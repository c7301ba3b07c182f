#pragma once

#include "host/manifest/registry.hpp"
#include "toolkit/abi/plugin.h"

namespace toolkit {

/// The code of a component that `file` declares. Loads the library, for good, if need be.
tk_component load_component(const PluginFile& file, const ComponentInfo& component);

}  // namespace toolkit
