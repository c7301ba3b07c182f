/* The one exported function. The host has read manifest.yaml by now, and looks up by kind and name
 * the components that it promises. */
#include "components.h"

const tk_plugin* tk_plugin_entry(const tk_host* host) {
  (void)host; /* Every callback gets it again, in its context. */
  static const tk_component* const components[] = {&rings_dataset, &weighted_bce_loss, NULL};
  static const tk_plugin plugin = {.struct_size = sizeof(tk_plugin),
                                   .abi_major = TK_ABI_MAJOR,
                                   .abi_minor = TK_ABI_MINOR,
                                   .components = components};
  return &plugin;
}
