/* What a plugin exports: a manifest, an entry point and components. */
#ifndef TOOLKIT_ABI_PLUGIN_H
#define TOOLKIT_ABI_PLUGIN_H

#include "toolkit/abi/base.h"

TK_BEGIN_DECLS

/* Embeds the manifest, YAML in a string literal, where the host reads it without running any of
 * the plugin's code. Once per library. docs/plugins.md gives its schema. */
#define TK_MANIFEST_SECTION ".toolkit.manifest"
#define TK_MANIFEST(text) \
  __attribute__((used, section(TK_MANIFEST_SECTION))) static const char tk_manifest[] = text

/* What a component is made from. Nothing here outlives `create`. */
typedef struct tk_setup {
  size_t struct_size;
  /* Every option that the manifest declares, checked, with defaults filled in. */
  const tk_node* options;
  /* What is known of the task (docs/records.md). The dataset is created first and the model
   * second, and each adds what it knows; other components only read it. */
  tk_node* description;
  /* A dataset's source or a writer's folder; otherwise "". */
  const char* path;
} tk_setup;

typedef struct tk_component {
  size_t struct_size;
  /* "reader", "dataset", "transform", "codec", "model", "loss", "filter", "metric", "writer",
   * "importer" or "planner" */
  const char* kind;
  const char* name;
  /* The table of that kind: tk_reader, tk_dataset and so on. */
  const void* functions;

  /* `*self` is the plugin's own, and is passed to every function of the table. Both may be null for
   * a component without state. [serial] */
  tk_status (*create)(tk_context* context, const tk_setup* setup, void** self);
  void (*destroy)(void* self);

  /* The table of an optional ability, or null. May itself be null. [any-thread] */
  const void* (*extension)(const char* id);
} tk_component;

typedef struct tk_plugin {
  size_t struct_size;
  uint32_t abi_major;                    /* TK_ABI_MAJOR */
  uint32_t abi_minor;                    /* TK_ABI_MINOR; the manifest's is what counts */
  const tk_component* const* components; /* ends with null */
} tk_plugin;

/* The only exported symbol. It is called before any component, perhaps more than once, always with
 * the same host. The library is never unloaded, and the result must live as long. [serial] */
__attribute__((visibility("default"))) const tk_plugin* tk_plugin_entry(const tk_host* host);

TK_END_DECLS

#endif
