/* A model's optional ability: its forward pass as a sequence of stages, which the host may run one
 * by one, and in different processes. */
#ifndef TOOLKIT_ABI_STAGES_H
#define TOOLKIT_ABI_STAGES_H

#include "toolkit/abi/base.h"

/* What the model's tk_component.extension is asked for. */
#define TK_STAGES_EXTENSION "toolkit.stages/1"

TK_BEGIN_DECLS

typedef struct tk_stages {
  size_t struct_size;

  /* Fills the empty list `stages` with a map for each: its "name", and three lists of strings.
   *   "scopes"  the state that it owns. Each of the model's tensors is below exactly one scope.
   *   "reads"   the fields that it needs: the latest written of each name, or else the batch's.
   *   "writes"  the fields that it gives. Those of the last stage are the model's outputs.
   * [serial] */
  tk_status (*describe)(void* self, tk_context* context, tk_node* stages);

  /* Fills the empty `outputs` from `inputs`, which holds what stage `index` reads and no more.
   * Otherwise like tk_model.forward. [any-thread] */
  tk_status (*run)(void* self, tk_context* context, size_t index, const tk_record* inputs,
                   tk_record* outputs);
} tk_stages;

TK_END_DECLS

#endif
