/* A codec from masks to targets of -1 and 1, and from the model's map to a mask. */
#include <stdio.h>
#include <string.h>

#include "frozen.h"

static tk_status encode(void* self, tk_context* context, tk_record* sample) {
  (void)self;
  Work work = begin(context, "tk_codec.encode");
  tk_tensor* mask = as_float32(&work, get(&work, sample, "mask"));
  tk_tensor* opposite = CALL(&work, "aten::rsub.Scalar", TENSOR(mask), INT(1), INT(2));
  put(&work, sample, "target", CALL(&work, "aten::neg", TENSOR(opposite)), TK_ROLE_HEATMAP,
      TK_BATCH_STACK);
  return finish(&work);
}

static tk_tensor* logits_of(Work* work, const tk_record* outputs) {
  tk_tensor* logits = get(work, outputs, "logits");
  if (!has(outputs, "logits.mirrored")) return logits;
  tk_tensor* other = mirrored(work, get(work, outputs, "logits.mirrored"));
  return CALL(work, "aten::add.Tensor", TENSOR(logits), TENSOR(other));
}

/* The box and the point are always the same, and show how the host maps them back. */
static tk_status decode(void* self, tk_context* context, const tk_record* sample,
                        const tk_record* outputs, tk_record* prediction) {
  (void)self;
  Work work = begin(context, "tk_codec.decode");
  tk_tensor* logits = logits_of(&work, outputs);
  EXPECT(&work, has(sample, "image") && size_of(logits, 0) == 1 && size_of(logits, 3) == 0);
  const float box[] = {1, 2, 3, 5};
  const float point[] = {2, 3, 1};
  put(&work, prediction, "mask_logits", logits, TK_ROLE_HEATMAP, TK_BATCH_NONE);
  put(&work, prediction, "boxes", make(&work, TK_FLOAT32, LIST(int64_t, 1, 4), 2, box, sizeof box),
      TK_ROLE_BOXES, TK_BATCH_NONE);
  put(&work, prediction, "keypoints",
      make(&work, TK_FLOAT32, LIST(int64_t, 1, 1, 3), 3, point, sizeof point), TK_ROLE_KEYPOINTS,
      TK_BATCH_NONE);
  return finish(&work);
}

static tk_status refine(void* self, tk_context* context, tk_record* prediction) {
  (void)self;
  Work work = begin(context, "tk_codec.refine");
  tk_tensor* found =
      CALL(&work, "aten::gt.Scalar", TENSOR(get(&work, prediction, "mask_logits")), INT(0));
  put(&work, prediction, "mask", CALL(&work, "aten::to.dtype", TENSOR(found), DTYPE(TK_UINT8)),
      TK_ROLE_MASK, TK_BATCH_NONE);
  return finish(&work);
}

static tk_status advise(void* self, tk_context* context, const tk_record* const* samples,
                        size_t count, tk_node* warnings) {
  (void)self;
  Work work = begin(context, "tk_advice.advise");
  int64_t boxes = 0;
  for (size_t i = 0; i < count && work.status == TK_OK; ++i) {
    EXPECT(&work, !has(samples[i], "image") && !has(samples[i], "mask"));
    if (has(samples[i], "boxes")) boxes += size_of(get(&work, samples[i], "boxes"), 0);
    finish(&work);
  }
  char text[64];
  snprintf(text, sizeof text, "the frozen codec passes over %d boxes", (int)boxes);
  if (work.status == TK_OK) HOST(node, set_string)(HOST(node, append)(warnings), text);
  return finish(&work);
}

static tk_status apply_graph(void* self, tk_context* context, const tk_record* inputs,
                             tk_record* outputs) {
  (void)self;
  Work work = begin(context, "tk_graph.apply");
  put(&work, outputs, "mask_logits", logits_of(&work, inputs), TK_ROLE_HEATMAP, TK_BATCH_NONE);
  return finish(&work);
}

static const void* extension(const char* id) {
  static const tk_advice advice = {.struct_size = sizeof(tk_advice), .advise = advise};
  static const tk_graph graph = {.struct_size = sizeof(tk_graph), .apply = apply_graph};
  if (strcmp(id, TK_ADVICE_EXTENSION) == 0) return &advice;
  return strcmp(id, TK_GRAPH_EXTENSION) == 0 ? &graph : NULL;
}

static const tk_codec functions = {
    .struct_size = sizeof(tk_codec), .encode = encode, .decode = decode, .refine = refine};

const tk_component level_codec = {.struct_size = sizeof(tk_component),
                                  .kind = "codec",
                                  .name = "frozen_levels",
                                  .functions = &functions,
                                  .extension = extension};
