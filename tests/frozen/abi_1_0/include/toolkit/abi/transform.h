/* A transform prepares or augments a sample. */
#ifndef TOOLKIT_ABI_TRANSFORM_H
#define TOOLKIT_ABI_TRANSFORM_H

#include "toolkit/abi/base.h"

TK_BEGIN_DECLS

typedef struct tk_transform {
  size_t struct_size;

  /* Emits any number of samples; without one, a source's prediction is empty. One that moves pixels
   * also moves every geometric field, and updates "to_source". [any-thread] */
  tk_status (*apply)(void* self, tk_context* context, const tk_record* sample, tk_sink* sink);
} tk_transform;

TK_END_DECLS

#endif
