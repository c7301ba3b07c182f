/* A codec turns labels into training targets, and network outputs into predictions. */
#ifndef TOOLKIT_ABI_CODEC_H
#define TOOLKIT_ABI_CODEC_H

#include "toolkit/abi/base.h"

TK_BEGIN_DECLS

/* If a codec has an option "flip_test" and that is true, the host also runs the model on mirrored
 * images, and adds each output to those of `decode` as it is, under the name "<name>.mirrored".
 * Options named "score_threshold" and "classes" are set by the flags of those names. */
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

  /* Changes the prediction for a whole source, after those of its samples were mapped back and
   * joined: to drop duplicates, say. May be null. [any-thread] */
  tk_status (*refine)(void* self, tk_context* context, tk_record* prediction);
} tk_codec;

TK_END_DECLS

#endif
