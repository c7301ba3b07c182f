/* An importer turns another program's configuration into a recipe. */
#ifndef TOOLKIT_ABI_IMPORTER_H
#define TOOLKIT_ABI_IMPORTER_H

#include "toolkit/abi/base.h"

TK_BEGIN_DECLS

typedef struct tk_importer {
  size_t struct_size;

  /* Fills the empty map `recipe`, which must name its "plugin", from the YAML or JSON `document`.
   * The host chooses the importer whose manifest lists `keys` that the document has. [serial] */
  tk_status (*convert)(void* self, tk_context* context, const tk_node* document, tk_node* recipe);
} tk_importer;

TK_END_DECLS

#endif
