/* The function tables through which a plugin reaches the host. */
#ifndef TOOLKIT_ABI_HOST_H
#define TOOLKIT_ABI_HOST_H

#include "toolkit/abi/context.h"
#include "toolkit/abi/node.h"
#include "toolkit/abi/operation.h"
#include "toolkit/abi/reader.h"
#include "toolkit/abi/record.h"
#include "toolkit/abi/state.h"
#include "toolkit/abi/tensor.h"

TK_BEGIN_DECLS

struct tk_host {
  size_t struct_size;
  uint32_t abi_major;
  uint32_t abi_minor;

  const tk_context_api* context;
  const tk_tensor_api* tensor;
  const tk_operation_api* operation;
  const tk_record_api* record;
  const tk_node_api* node;
  const tk_state_api* state;

  /* Reads `source` with the reader that claims its suffix, and adds the fields and text of its
   * first record to `record`. [any-thread] */
  tk_status (*read)(tk_context* context, const tk_source* source, tk_record* record);

  /* The table of an optional ability, asked for as "toolkit.NAME/VERSION", or null. [any-thread] */
  const void* (*extension)(const char* id);
};

TK_END_DECLS

#endif
