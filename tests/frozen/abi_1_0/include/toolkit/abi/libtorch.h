/* An optional ability of the host, for a plugin that links the host's own LibTorch: it turns
 * handles into LibTorch's tensors and back. Every `void*` here points to an at::Tensor. The
 * manifest of such a plugin has "libtorch", and no host with another version loads it. */
#ifndef TOOLKIT_ABI_LIBTORCH_H
#define TOOLKIT_ABI_LIBTORCH_H

#include "toolkit/abi/state.h"

/* What tk_host.extension is asked for. */
#define TK_LIBTORCH_EXTENSION "toolkit.libtorch/1"

TK_BEGIN_DECLS

typedef struct tk_libtorch_api {
  size_t struct_size;

  /* Assigns the handle's tensor, with its gradient, to `*tensor`. The host cannot see what is done
   * with it, so a forward pass that calls this is neither recorded nor exported. [any-thread] */
  tk_status (*unwrap)(tk_context* context, tk_tensor* handle, void* tensor);

  /* Makes an owned handle. [any-thread] */
  tk_status (*wrap)(tk_context* context, const void* tensor, tk_tensor** handle);

  /* As tk_state_api.declare, but the first values are those of `*tensor`, and the slot stays
   * row-major. Draw them from the context, which the run's seed keys. [serial] */
  tk_status (*declare)(tk_context* context, const tk_declaration* declaration, const void* tensor,
                       const tk_slot** slot);

  /* Makes `*tensor`, and every copy of it, stand for the slot in this forward pass: it shares the
   * slot's memory, and its gradient goes to the slot. [serial] */
  tk_status (*bind)(tk_context* context, const tk_slot* slot, void* tensor);
} tk_libtorch_api;

TK_END_DECLS

#endif
