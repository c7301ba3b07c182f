/* A model's optional ability: to add fields to a training batch on the CPU, before its forward
 * pass. Reading targets and drawing random numbers belong here, since a forward pass that does
 * either makes a GPU wait, and cannot be replayed. */
#ifndef TOOLKIT_ABI_PREPARE_H
#define TOOLKIT_ABI_PREPARE_H

#include "toolkit/abi/base.h"

/* What the component's tk_component.extension is asked for. */
#define TK_PREPARE_EXTENSION "toolkit.prepare/1"

TK_BEGIN_DECLS

typedef struct tk_prepare {
  size_t struct_size;

  /* A pure function of `batch` and the context, which must not use the slots. Fills the empty
   * `fields`, which may have any shape, and which the forward pass and the loss then find in the
   * batch. With `few_shapes`, each new shape of a field is costly, so padding pays. [any-thread] */
  tk_status (*prepare)(void* self, tk_context* context, const tk_record* batch, bool few_shapes,
                       tk_record* fields);
} tk_prepare;

TK_END_DECLS

#endif
