/* Records: ordered, named tensors plus text. docs/records.md fixes names and layouts. */
#ifndef TOOLKIT_ABI_RECORD_H
#define TOOLKIT_ABI_RECORD_H

#include "toolkit/abi/base.h"

TK_BEGIN_DECLS

/* What a field means. Geometric work acts on roles, never on names. */
typedef int32_t tk_role;
enum {
  TK_ROLE_PLAIN = 0,
  TK_ROLE_IMAGE = 1,      /* [channels, spatial...] */
  TK_ROLE_MASK = 2,       /* [channels, spatial...] */
  TK_ROLE_BOXES = 3,      /* [objects, 4]: x0 y0 x1 y1 in pixels */
  TK_ROLE_KEYPOINTS = 4,  /* [objects, joints, 3]: x y weight */
  TK_ROLE_HEATMAP = 5,    /* [channels, spatial...] */
  TK_ROLE_PER_OBJECT = 6, /* [objects, ...]: a row is dropped when its object is */
  /* Since 1.1. A mask for each object, as int32 [runs, 4]: object, y, x0, x1 covers the pixels x0
   * to x1 - 1 of the row y. The runs are sorted, and those of one object do not touch. A codec may
   * instead predict float32 logits [objects, height, width] over the whole sample, which the host
   * turns into runs. Only components whose manifest lists "object_masks" under "roles" may be
   * given samples with this role to change. */
  TK_ROLE_OBJECT_MASKS = 7
};

/* How the fields of several samples become the field of a batch. */
typedef int32_t tk_batching;
enum {
  TK_BATCH_NONE = 0,  /* left out */
  TK_BATCH_STACK = 1, /* equal shapes, along a new first dimension */
  TK_BATCH_PAD = 2,   /* the same, after zeros are appended up to the largest shape */
  TK_BATCH_RAGGED = 3 /* joined along the first dimension; "<name>.counts" holds each length */
};

typedef struct tk_field {
  size_t struct_size;
  const char* name;
  tk_tensor* tensor;
  tk_role role;
  tk_batching batching;
} tk_field;

/* Reading is [any-thread]; changing a record is [serial]. What is read from a record is borrowed
 * until the record changes. */
typedef struct tk_record_api {
  size_t struct_size;

  /* Makes an owned record: empty if `original` is null, else one that shares its tensors. */
  tk_status (*create)(tk_context* context, const tk_record* original, tk_record** record);
  /* Accepts null. */
  void (*destroy)(tk_record* record);

  size_t (*size)(const tk_record* record);
  /* Each fills `field`, whose struct_size the caller sets, or returns false if there is none or
   * that size is wrong. */
  bool (*at)(const tk_record* record, size_t index, tk_field* field);
  bool (*find)(const tk_record* record, const char* name, tk_field* field);

  /* Adds a field, or replaces the one of that name in its place. The record retains the tensor. */
  tk_status (*set)(tk_context* context, tk_record* record, const tk_field* field);
  void (*erase)(tk_record* record, const char* name);

  /* Null if the key is absent. */
  const char* (*text)(const tk_record* record, const char* key);
  tk_status (*set_text)(tk_context* context, tk_record* record, const char* key, const char* value);

  /* Hands a copy of `record` to a sink that the running callback was given. If this fails, stop
   * and return its status. */
  tk_status (*emit)(tk_context* context, tk_sink* sink, const tk_record* record);
} tk_record_api;

TK_END_DECLS

#endif
