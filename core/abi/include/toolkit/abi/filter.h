/* A filter changes predictions, before they are scored or written. Since ABI 1.1. */
#ifndef TOOLKIT_ABI_FILTER_H
#define TOOLKIT_ABI_FILTER_H

#include "toolkit/abi/base.h"

TK_BEGIN_DECLS

typedef struct tk_filter {
  size_t struct_size;

  /* Changes the prediction for one source, which is in that source's coordinates, and may have no
   * fields. The frames of a video come in order and have the same text "path", so a filter may keep
   * state from one to the next. [serial] */
  tk_status (*apply)(void* self, tk_context* context, const tk_record* source,
                     tk_record* prediction);
} tk_filter;

TK_END_DECLS

#endif
