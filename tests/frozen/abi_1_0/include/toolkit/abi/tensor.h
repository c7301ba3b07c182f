/* Reference-counted, immutable tensors. Their device and strides are the host's choice. */
#ifndef TOOLKIT_ABI_TENSOR_H
#define TOOLKIT_ABI_TENSOR_H

#include "toolkit/abi/base.h"

TK_BEGIN_DECLS

typedef int32_t tk_dtype;
enum {
  TK_BOOL = 1,
  TK_UINT8 = 2,
  TK_INT8 = 3,
  TK_UINT16 = 4,
  TK_INT16 = 5,
  TK_INT32 = 6,
  TK_INT64 = 7,
  TK_FLOAT16 = 8,
  TK_BFLOAT16 = 9,
  TK_FLOAT32 = 10,
  TK_FLOAT64 = 11
};

/* All [any-thread]. */
typedef struct tk_tensor_api {
  size_t struct_size;

  /* Makes an owned tensor of zeros. `*data` is its row-major storage, which may be written until
   * the tensor is first passed to the host. `shape` may be null when `rank` is 0. */
  tk_status (*create)(tk_context* context, tk_dtype dtype, const int64_t* shape, size_t rank,
                      tk_tensor** tensor, void** data);

  /* Gives the values of `tensor` as `dtype`, row-major and on the CPU, copying only if it must.
   * `*data` is read-only and lives as long as the owned `*mapped`. No gradient flows through. */
  tk_status (*map)(tk_context* context, tk_tensor* tensor, tk_dtype dtype, tk_tensor** mapped,
                   const void** data);

  /* Both accept null. */
  void (*retain)(tk_tensor* tensor);
  void (*release)(tk_tensor* tensor);

  /* 0 for a type that tk_dtype does not name. */
  tk_dtype (*dtype)(const tk_tensor* tensor);
  size_t (*rank)(const tk_tensor* tensor);
  /* `rank` sizes, borrowed for as long as the tensor lives. */
  const int64_t* (*shape)(const tk_tensor* tensor);
} tk_tensor_api;

TK_END_DECLS

#endif
