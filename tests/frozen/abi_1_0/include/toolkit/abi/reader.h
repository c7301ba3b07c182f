/* A reader decodes files. Its manifest lists the suffixes that it claims. */
#ifndef TOOLKIT_ABI_READER_H
#define TOOLKIT_ABI_READER_H

#include "toolkit/abi/base.h"

TK_BEGIN_DECLS

typedef struct tk_source {
  size_t struct_size;
  const char* path;  /* a file, or a series' folder; with `bytes`, only a name for them */
  const void* bytes; /* may be null */
  size_t byte_count;
} tk_source;

typedef struct tk_reader {
  size_t struct_size;

  /* Emits one record for an image or a volume, and one a frame for a video. [any-thread] */
  tk_status (*read)(void* self, tk_context* context, const tk_source* source, tk_sink* sink);
} tk_reader;

TK_END_DECLS

#endif
