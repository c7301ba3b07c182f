#include "frozen.h"

const tk_host* host;

static bool is_the_one_host(const tk_host* given) {
  if (host == NULL) host = given;
  return given == host;
}

const tk_plugin* tk_plugin_entry(const tk_host* host) {
  static const tk_component* const components[] = {&grid_reader,
                                                   &film_reader,
                                                   &series_reader,
                                                   &grid_dataset,
                                                   &mirror_transform,
                                                   &level_codec,
                                                   &whole_model,
                                                   &staged_model,
                                                   &squares_loss,
                                                   &accuracy_metric,
                                                   &text_writer,
                                                   &foreign_importer,
                                                   NULL};
  static const tk_plugin plugin = {.struct_size = sizeof(tk_plugin),
                                   .abi_major = TK_ABI_MAJOR,
                                   .abi_minor = TK_ABI_MINOR,
                                   .components = components};
  return is_the_one_host(host) ? &plugin : NULL;
}
