/* An optional ability of the host: operations that a plugin defines, with their own gradients. */
#ifndef TOOLKIT_ABI_OWN_OPERATION_H
#define TOOLKIT_ABI_OWN_OPERATION_H

#include "toolkit/abi/base.h"

/* What tk_host.extension is asked for. */
#define TK_OWN_OPERATION_EXTENSION "toolkit.own_operation/1"

TK_BEGIN_DECLS

/* Must live as long as the process. No gradient is recorded inside either function. */
typedef struct tk_own_operation {
  size_t struct_size;
  const char* name;

  /* Fills the empty `outputs`. [any-thread] */
  tk_status (*forward)(tk_context* context, const tk_record* inputs, tk_record* outputs);

  /* `gradients` are the outputs', under their names. Fills the empty `results` with the inputs',
   * under theirs; one that is left out is zero. [any-thread] */
  tk_status (*backward)(tk_context* context, const tk_record* inputs, const tk_record* gradients,
                        tk_record* results);
} tk_own_operation;

typedef struct tk_own_operation_api {
  size_t struct_size;

  /* Runs the operation, and sets its results in `outputs`. [any-thread] */
  tk_status (*apply)(tk_context* context, const tk_own_operation* operation,
                     const tk_record* inputs, tk_record* outputs);
} tk_own_operation_api;

TK_END_DECLS

#endif
