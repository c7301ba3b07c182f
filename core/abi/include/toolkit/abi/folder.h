/* An importer's optional ability: opening the folder in which another program keeps a trained
 * network. The importer's manifest names the files, under "folder", and the host reads them. */
#ifndef TOOLKIT_ABI_FOLDER_H
#define TOOLKIT_ABI_FOLDER_H

#include "toolkit/abi/base.h"

/* What the component's tk_component.extension is asked for. */
#define TK_FOLDER_EXTENSION "toolkit.folder/1"

TK_BEGIN_DECLS

typedef struct tk_folder {
  size_t struct_size;

  /* `documents` maps the names of the JSON files that are there to their contents. Gives `tensors`
   * the names and layouts that the model declares, and fills the empty map `checkpoint` with a
   * "recipe", which names its "plugin" and is laid over that plugin's, and a "description" of the
   * task (docs/records.md). [serial] */
  tk_status (*open)(void* self, tk_context* context, const tk_node* documents, tk_record* tensors,
                    tk_node* checkpoint);
} tk_folder;

TK_END_DECLS

#endif
