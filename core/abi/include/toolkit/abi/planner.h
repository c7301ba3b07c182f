/* A planner chooses a model and its settings for a dataset and a machine. Since ABI 1.1. */
#ifndef TOOLKIT_ABI_PLANNER_H
#define TOOLKIT_ABI_PLANNER_H

#include "toolkit/abi/base.h"

TK_BEGIN_DECLS

typedef struct tk_planner {
  size_t struct_size;

  /* `samples` are some or all of the training samples, as the dataset gives them, except that an
   * image, a mask or a heatmap is replaced by "<name>.shape". docs/planning.md lists what
   * `situation` holds. Fills the empty map `plan`, or leaves it empty if it has no plan for such
   * labels:
   *
   * - "plugin": the model's plugin, which is that of `situation` if it names one.
   * - "recipe": a map from recipe keys, with their dots, to values.
   * - "reasons": a map from "plugin", or a key or a group of keys, to a sentence.
   *
   * The same arguments give the same plan. [serial] */
  tk_status (*plan)(void* self, tk_context* context, const tk_node* situation,
                    const tk_record* const* samples, size_t count, tk_node* plan);
} tk_planner;

TK_END_DECLS

#endif
