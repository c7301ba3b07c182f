#include "host/plugin/library.hpp"

#include <mutex>

#include <boost/dll/shared_library.hpp>
#include <dlfcn.h>

#include "host/plugin/call.hpp"
#include "host/plugin/sized.hpp"

namespace toolkit {
namespace {

tk_plugin enter(const fs::path& path) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);

  namespace mode = boost::dll::load_mode;
  boost::dll::fs::error_code error;
  // RTLD_NODELETE, since thread-locals and exceptions may point into a library for ever.
  const auto keep = static_cast<mode::type>(RTLD_NODELETE);
  const boost::dll::shared_library library(path.string(), error,
                                           mode::rtld_now | mode::rtld_local | keep);
  if (error) {
    const char* cause = dlerror();
    throw InputError("it does not load: {}", cause != nullptr ? cause : error.message());
  }
  if (!library.has("tk_plugin_entry")) {
    throw InputError("it has no entry point; a plugin exports tk_plugin_entry (see TK_PLUGIN)");
  }
  const tk_plugin* plugin =
      library.get<decltype(tk_plugin_entry)>("tk_plugin_entry")(&host_table());
  if (plugin == nullptr) throw InputError("its tk_plugin_entry returned null");
  if (plugin->abi_major != TK_ABI_MAJOR) require_abi(plugin->abi_major, plugin->abi_minor);
  return sized_copy(*plugin, "its tk_plugin", &tk_plugin::components);
}

}  // namespace

tk_component load_component(const PluginFile& file, const ComponentInfo& component) try {
  for (const auto* entry = enter(file.path).components; *entry != nullptr; ++entry) {
    const tk_component candidate =
        sized_copy(**entry, "one of its tk_component structs", &tk_component::kind,
                   &tk_component::name, &tk_component::functions);
    if (component.kind == candidate.kind && component.name == candidate.name) return candidate;
  }
  throw InputError("its manifest declares the {} '{}', but its code has none", component.kind,
                   component.name);
} catch (...) {
  throw UnusablePlugin(file.path, current_error().what());
}

}  // namespace toolkit
