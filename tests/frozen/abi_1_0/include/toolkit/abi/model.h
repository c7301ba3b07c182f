/* A model is a network: it declares its state when created, and has a forward pass. */
#ifndef TOOLKIT_ABI_MODEL_H
#define TOOLKIT_ABI_MODEL_H

#include "toolkit/abi/base.h"

TK_BEGIN_DECLS

typedef struct tk_model {
  size_t struct_size;

  /* A pure function of the slots, `batch` and the context. Fills the empty `outputs` with tensors
   * whose first dimension is the batch. May be null if the model has stages (stages.h).
   * [any-thread] */
  tk_status (*forward)(void* self, tk_context* context, const tk_record* batch, tk_record* outputs);
} tk_model;

TK_END_DECLS

#endif
