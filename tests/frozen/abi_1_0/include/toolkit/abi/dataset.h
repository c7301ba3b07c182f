/* A dataset indexes labelled samples. Creating it fills the description's splits and classes. */
#ifndef TOOLKIT_ABI_DATASET_H
#define TOOLKIT_ABI_DATASET_H

#include "toolkit/abi/base.h"

TK_BEGIN_DECLS

typedef struct tk_dataset {
  size_t struct_size;

  /* Whether `path` looks like this format, judged quickly. May be null, for a dataset that is only
   * ever chosen by name. [any-thread] */
  tk_status (*recognize)(tk_context* context, const char* path, bool* recognized);

  /* Fills the empty `sample`, the same way every time. [any-thread] */
  tk_status (*get)(void* self, tk_context* context, const char* split, int64_t index,
                   tk_record* sample);

  /* Sets `name` to a string that tells this sample from all others, usually its file's name. It
   * appears in messages, and splits and groups are made from it. May be null: samples are then
   * called "<split>/<index>". [any-thread] */
  tk_status (*name)(void* self, tk_context* context, const char* split, int64_t index,
                    tk_node* name);
} tk_dataset;

TK_END_DECLS

#endif
