/* A writer saves predictions, inside the folder that it was created with. */
#ifndef TOOLKIT_ABI_WRITER_H
#define TOOLKIT_ABI_WRITER_H

#include "toolkit/abi/base.h"

TK_BEGIN_DECLS

/* Options named "score_threshold" and "classes" are set by the flags of those names. */
typedef struct tk_writer {
  size_t struct_size;

  /* Called for each sample in order, with a prediction in the coordinates of `source`. The source's
   * text "stem" is a relative path without a suffix, unique and safe to write to. [serial] */
  tk_status (*write)(void* self, tk_context* context, const tk_record* source,
                     const tk_record* prediction);

  /* Called once, after the last sample. May be null. [serial] */
  tk_status (*finish)(void* self, tk_context* context);
} tk_writer;

TK_END_DECLS

#endif
