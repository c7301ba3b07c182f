/* A transform's or a codec's optional ability: its work on a whole batch, done by operations alone,
 * so that the host can record it and make it part of an exported graph. */
#ifndef TOOLKIT_ABI_GRAPH_H
#define TOOLKIT_ABI_GRAPH_H

#include "toolkit/abi/base.h"

/* What the component's tk_component.extension is asked for. */
#define TK_GRAPH_EXTENSION "toolkit.graph/1"

TK_BEGIN_DECLS

/* Every field starts with the batch dimension. The tensors that are given have no numbers, and
 * cannot be mapped. */
typedef struct tk_graph {
  size_t struct_size;

  /* Fills the empty `outputs`. A transform gets a batch of float32 images, and gives the fields
   * that it changes. A codec gets the model's outputs, with the texts "input_height" and
   * "input_width", and gives the predictions. [any-thread] */
  tk_status (*apply)(void* self, tk_context* context, const tk_record* inputs, tk_record* outputs);

  /* For a transform that moves pixels: moves `predictions` back to the coordinates of `inputs`,
   * which are those that `apply` got. May be null. [any-thread] */
  tk_status (*restore)(void* self, tk_context* context, const tk_record* inputs,
                       tk_record* predictions);
} tk_graph;

TK_END_DECLS

#endif
