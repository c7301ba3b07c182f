/* A codec's optional ability: to say, before training, where it does not suit the data. */
#ifndef TOOLKIT_ABI_ADVICE_H
#define TOOLKIT_ABI_ADVICE_H

#include "toolkit/abi/base.h"

/* What the component's tk_component.extension is asked for. */
#define TK_ADVICE_EXTENSION "toolkit.advice/1"

TK_BEGIN_DECLS

typedef struct tk_advice {
  size_t struct_size;

  /* `samples` are some or all of the training samples, after the transforms of evaluation, and
   * without their images, masks and heatmaps. Appends strings to the list `warnings`, each of
   * which says what is amiss and which settings would mend it. [serial] */
  tk_status (*advise)(void* self, tk_context* context, const tk_record* const* samples,
                      size_t count, tk_node* warnings);
} tk_advice;

TK_END_DECLS

#endif
