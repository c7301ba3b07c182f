/* A codec turns labels into training targets, and network outputs into predictions. */
#ifndef TOOLKIT_ABI_CODEC_H
#define TOOLKIT_ABI_CODEC_H

#include "toolkit/abi/base.h"

TK_BEGIN_DECLS

typedef struct tk_codec {
  size_t struct_size;

  /* Adds target fields to one transformed sample. [any-thread] */
  tk_status (*encode)(void* self, tk_context* context, tk_record* sample);

  /* `outputs` are the model's for `sample` alone, without the batch dimension. Fills the empty
   * `prediction` in the sample's coordinates; the host maps it back. Under sliding windows,
   * `outputs` are one slab after another along the first spatial axis, and the host joins the
   * predictions, which must be dense. [any-thread] */
  tk_status (*decode)(void* self, tk_context* context, const tk_record* sample,
                      const tk_record* outputs, tk_record* prediction);
} tk_codec;

TK_END_DECLS

#endif
