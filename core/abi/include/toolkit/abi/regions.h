/* A reader's optional ability: decoding only a part of an image, or at a reduced scale. In
 * training, the host then puts off decoding until the transforms have cropped the image. Since
 * ABI 1.1. */
#ifndef TOOLKIT_ABI_REGIONS_H
#define TOOLKIT_ABI_REGIONS_H

#include "toolkit/abi/reader.h"

/* What the component's tk_component.extension is asked for. */
#define TK_REGIONS_EXTENSION "toolkit.regions/1"

TK_BEGIN_DECLS

/* A rectangle of the pixels that tk_reader.read gives. */
typedef struct tk_region {
  size_t struct_size;
  int64_t x;
  int64_t y;
  int64_t width;
  int64_t height;
  /* The rectangle may be scaled down, but not below this size. */
  int64_t least_width;
  int64_t least_height;
} tk_region;

/* Both [any-thread]. */
typedef struct tk_regions {
  size_t struct_size;

  /* If `source` is read as nothing but a uint8 RGB "image", and can be read in part, sets the width
   * and the height of `whole`. Otherwise it leaves them at 0. */
  tk_status (*measure)(void* self, tk_context* context, const tk_source* source, tk_region* whole);

  /* Sets the field "image" to the region. Unless that is scaled down, its pixels are just those of
   * tk_reader.read. It refuses what that refuses, wherever the damage is. */
  tk_status (*read)(void* self, tk_context* context, const tk_source* source,
                    const tk_region* region, tk_record* record);
} tk_regions;

TK_END_DECLS

#endif
