/* The context that every callback receives: errors, messages, randomness and cancellation. */
#ifndef TOOLKIT_ABI_CONTEXT_H
#define TOOLKIT_ABI_CONTEXT_H

#include "toolkit/abi/base.h"

TK_BEGIN_DECLS

typedef int32_t tk_mode;
enum { TK_MODE_EVAL = 0, TK_MODE_TRAIN = 1 };

typedef int32_t tk_severity;
enum { TK_INFO = 0, TK_WARNING = 1, TK_ERROR = 2 };

/* Made by the host for one callback, and valid only on its thread until it returns. */
struct tk_context {
  size_t struct_size;
  const tk_host* host; /* lives as long as the process */
  int64_t epoch;       /* from 0 */
  int64_t step;        /* optimiser steps finished so far */
  tk_mode mode;
  uint32_t reserved; /* 0 */
};

/* All [any-thread], each with its own context. */
typedef struct tk_context_api {
  size_t struct_size;

  /* Fills the error slot and returns `status`, so a callback can end in `return fail(...)`. A host
   * function that fails has filled the slot already: just return its status. */
  tk_status (*fail)(tk_context* context, tk_status status, const char* message);

  /* The slot's message, or "". Borrowed until the next call with this context. */
  const char* (*error)(const tk_context* context);

  /* A message that was logged before in this run is dropped. */
  void (*log)(tk_context* context, tk_severity severity, const char* message);

  /* Records a flaw in the user's data at `place` ("file" or "file:line") and carries on. Use
   * TK_WARNING for what was mended, and TK_ERROR for what had to be left out; the host decides
   * whether the run may go on. */
  void (*report_problem)(tk_context* context, tk_severity severity, const char* place,
                         const char* message);

  /* Long work should poll this, and return TK_CANCELLED once it is true. */
  bool (*cancelled)(const tk_context* context);

  /* The next 64 bits of this call's generator. The host keys it by the run's seed and the work at
   * hand, so results do not depend on threads. A plugin uses no other source of randomness. */
  uint64_t (*random_bits)(tk_context* context);
} tk_context_api;

TK_END_DECLS

#endif
