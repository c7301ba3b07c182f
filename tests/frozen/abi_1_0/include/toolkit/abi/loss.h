/* A loss is a set of named terms, each a differentiable sum and a count. */
#ifndef TOOLKIT_ABI_LOSS_H
#define TOOLKIT_ABI_LOSS_H

#include "toolkit/abi/base.h"

TK_BEGIN_DECLS

/* The host minimises the total of sum / count, where the count is taken over all the micro-batches
 * of a step, and as 1 if it is 0. Splitting a batch therefore does not change the loss. */
typedef struct tk_loss {
  size_t struct_size;

  /* Fills the empty `sums` with one float32 tensor of rank 0 a term. [any-thread] */
  tk_status (*sum)(void* self, tk_context* context, const tk_record* outputs,
                   const tk_record* batch, tk_record* sums);

  /* Fills the empty `counts` with tensors of rank 0, named as the terms. It sees no outputs, since
   * a step's counts are needed before its first backward pass. A term that is left out, and every
   * term if this is null, counts samples. [any-thread] */
  tk_status (*count)(void* self, tk_context* context, const tk_record* batch, tk_record* counts);

  /* Fills the empty `measures` with tensors of rank 0 that are logged, and not minimised: means
   * over the batch, such as an accuracy. May be null. [any-thread] */
  tk_status (*measure)(void* self, tk_context* context, const tk_record* outputs,
                       const tk_record* batch, tk_record* measures);
} tk_loss;

TK_END_DECLS

#endif
