/* Tensor operations, called by ATen name. operations.txt lists those that are promised. */
#ifndef TOOLKIT_ABI_OPERATION_H
#define TOOLKIT_ABI_OPERATION_H

#include "toolkit/abi/base.h"

TK_BEGIN_DECLS

typedef struct tk_operation tk_operation;

typedef int32_t tk_argument_kind;
enum {
  TK_ARG_DEFAULT = 0, /* the schema's default */
  TK_ARG_NONE = 1,
  TK_ARG_BOOL = 2,    /* value.integer */
  TK_ARG_INT = 3,     /* value.integer */
  TK_ARG_FLOAT = 4,   /* value.real */
  TK_ARG_STRING = 5,  /* value.string */
  TK_ARG_DTYPE = 6,   /* value.integer, a tk_dtype */
  TK_ARG_TENSOR = 7,  /* value.tensor; null means none */
  TK_ARG_INTS = 8,    /* value.integers, count */
  TK_ARG_FLOATS = 9,  /* value.reals, count */
  TK_ARG_TENSORS = 10 /* value.tensors, count */
};

/* Passed in arrays, so its size never changes. */
typedef struct tk_argument {
  tk_argument_kind kind;
  uint32_t count;
  union {
    int64_t integer;
    double real;
    const char* string;
    tk_tensor* tensor;
    const int64_t* integers;
    const double* reals;
    tk_tensor* const* tensors;
  } value;
} tk_argument;

/* All [any-thread]. */
typedef struct tk_operation_api {
  size_t struct_size;

  /* `name` is "aten::relu" or, with an overload, "aten::add.Tensor". The handle lives as long as
   * the process, and serves every context. */
  tk_status (*resolve)(tk_context* context, const char* name, const tk_operation** operation);

  /* Arguments follow the schema's order, keyword-only ones included; missing trailing ones take
   * their defaults. A number may stand for a tensor, and an integer for a list of fixed length.
   * Devices and generators are the host's: leave them at their defaults.
   *
   * Writes `*result_count` owned tensors to `results`. Lists are flattened, a number comes back as
   * a tensor of rank 0, and an absent tensor as null. Fails if `capacity` is too small. */
  tk_status (*call)(tk_context* context, const tk_operation* operation,
                    const tk_argument* arguments, size_t argument_count, tk_tensor** results,
                    size_t capacity, size_t* result_count);
} tk_operation_api;

TK_END_DECLS

#endif
