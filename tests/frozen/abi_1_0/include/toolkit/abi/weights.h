/* An importer's optional ability: reading another program's files of weights. The host chooses the
 * importer whose manifest lists the file's suffix. */
#ifndef TOOLKIT_ABI_WEIGHTS_H
#define TOOLKIT_ABI_WEIGHTS_H

#include "toolkit/abi/base.h"

/* What the component's tk_component.extension is asked for. */
#define TK_WEIGHTS_EXTENSION "toolkit.weights/1"

TK_BEGIN_DECLS

typedef struct tk_weights {
  size_t struct_size;

  /* Fills the empty `tensors` with the file's, under the names and in the layouts that a checkpoint
   * has for them (docs/checkpoints.md), the optimiser's state included.
   *
   * The host then calls tk_importer.convert with a map from those names to their shapes, for the
   * recipe keys that the weights depend on. For a network that it does not know, `convert` leaves
   * the recipe empty. [serial] */
  tk_status (*read)(void* self, tk_context* context, const char* path, tk_record* tensors);
} tk_weights;

TK_END_DECLS

#endif
