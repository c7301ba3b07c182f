/* An optional ability of the host: other samples, for a transform that mixes several. */
#ifndef TOOLKIT_ABI_SAMPLES_H
#define TOOLKIT_ABI_SAMPLES_H

#include "toolkit/abi/base.h"

/* What tk_host.extension is asked for. */
#define TK_SAMPLES_EXTENSION "toolkit.samples/1"

TK_BEGIN_DECLS

typedef struct tk_samples_api {
  size_t struct_size;

  /* Only within tk_transform.apply. Fills the empty `sample` with one of the same split, as the
   * transforms before this one leave it. The call's generator chooses it, so a resumed run draws
   * the same. Where there is no split, it is the sample being transformed. [any-thread] */
  tk_status (*draw)(tk_context* context, tk_record* sample);
} tk_samples_api;

TK_END_DECLS

#endif
