/* A model's parameters and buffers. The model declares them; the host owns them. */
#ifndef TOOLKIT_ABI_STATE_H
#define TOOLKIT_ABI_STATE_H

#include "toolkit/abi/tensor.h"

TK_BEGIN_DECLS

/* Stands for one declared tensor until the model is destroyed. */
typedef struct tk_slot tk_slot;

typedef int32_t tk_initializer;
enum {
  TK_INIT_CONSTANT = 0,         /* a */
  TK_INIT_UNIFORM = 1,          /* between a and b */
  TK_INIT_NORMAL = 2,           /* mean a, deviation b */
  TK_INIT_TRUNCATED_NORMAL = 3, /* the same, cut off two deviations from the mean */
  TK_INIT_PATTERN = 4           /* `pattern`, repeated in row-major order */
};

enum {
  TK_STATE_BUFFER = 1 << 0,  /* saved, but not trained */
  TK_STATE_NO_DECAY = 1 << 1 /* exempt from weight decay */
};

typedef struct tk_declaration {
  size_t struct_size;
  const char* name; /* unique, with dots between scopes, and without a slash */
  /* Tags the tensor as part of the backbone, under the name that a file of backbone weights has
   * for it. Null otherwise. */
  const char* backbone_name;
  const int64_t* shape;
  size_t rank;
  tk_dtype dtype;
  uint32_t flags; /* TK_STATE_* */
  double a;
  double b;
  const double* pattern;
  size_t pattern_size;
  tk_initializer initializer;
  uint32_t reserved; /* 0 */
} tk_declaration;

typedef struct tk_state_api {
  size_t struct_size;

  /* Only while a model is being created. [serial] */
  tk_status (*declare)(tk_context* context, const tk_declaration* declaration,
                       const tk_slot** slot);

  /* The owned tensor that the slot stands for now. Only in a forward pass, and not to be kept
   * beyond it: the host may rebind a slot between passes. [any-thread] */
  tk_status (*read)(tk_context* context, const tk_slot* slot, tk_tensor** tensor);

  /* Whether the layer named `scope` is in training mode: the context is, and the scope is not
   * frozen. Pass it to aten::batch_norm, and the host sees to the running statistics and to a
   * "num_batches_tracked" buffer beside them. [any-thread] */
  bool (*is_training)(const tk_context* context, const char* scope);
} tk_state_api;

TK_END_DECLS

#endif
