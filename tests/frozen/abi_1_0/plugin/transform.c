/* A transform that swaps left and right, and scales the digits to between 0 and 1. */
#include <string.h>

#include "frozen.h"

static tk_tensor* prepared(Work* work, tk_tensor* image) {
  return CALL(work, "aten::div.Tensor", TENSOR(mirrored(work, as_float32(work, image))), FLOAT(9));
}

/* x * factors + offsets, along the last axis. */
static tk_tensor* moved(Work* work, tk_tensor* x, const float* factors, const float* offsets,
                        int64_t count) {
  const size_t bytes = (size_t)count * sizeof(float);
  x = CALL(work, "aten::mul.Tensor", TENSOR(x),
           TENSOR(make(work, TK_FLOAT32, &count, 1, factors, bytes)));
  return CALL(work, "aten::add.Tensor", TENSOR(x),
              TENSOR(make(work, TK_FLOAT32, &count, 1, offsets, bytes)));
}

static tk_tensor* mirrored_field(Work* work, const tk_field* field, float width) {
  switch (field->role) {
    case TK_ROLE_IMAGE:
      return prepared(work, field->tensor);
    case TK_ROLE_MASK:
    case TK_ROLE_HEATMAP:
      return mirrored(work, field->tensor);
    case TK_ROLE_BOXES: {
      const int64_t order[] = {2, 1, 0, 3};
      tk_tensor* index = make(work, TK_INT64, LIST(int64_t, 4), 1, order, sizeof order);
      return moved(work,
                   CALL(work, "aten::index_select", TENSOR(field->tensor), INT(1), TENSOR(index)),
                   LIST(float, -1, 1, -1, 1), LIST(float, width, 0, width, 0), 4);
    }
    case TK_ROLE_KEYPOINTS:
      return moved(work, field->tensor, LIST(float, -1, 1, 1), LIST(float, width, 0, 0), 3);
    default:
      return field->tensor;
  }
}

static void update_to_source(Work* work, tk_record* sample, double width) {
  double matrix[] = {1, 0, 0, 0, 1, 0, 0, 0, 1};
  if (has(sample, "to_source")) {
    tk_tensor* former = get(work, sample, "to_source");
    for (int i = 0; i < 9; ++i) matrix[i] = value_at(work, former, i);
  }
  for (int row = 0; row < 9; row += 3) {
    matrix[row + 2] += width * matrix[row];
    matrix[row] *= -1;
  }
  put_plain(work, sample, "to_source",
            make(work, TK_FLOAT64, LIST(int64_t, 3, 3), 2, matrix, sizeof matrix));
}

static tk_status apply(void* self, tk_context* context, const tk_record* sample, tk_sink* sink) {
  (void)self;
  Work work = begin(context, "tk_transform.apply");
  const float width = (float)size_of(get(&work, sample, "image"), -1);
  tk_record* result = NULL;
  if (work.status == TK_OK && keep(&work, HOST(record, create)(context, sample, &result))) {
    tk_field field = {.struct_size = sizeof(tk_field)};
    for (size_t i = 0; HOST(record, at)(sample, i, &field); ++i)
      put(&work, result, field.name, mirrored_field(&work, &field, width), field.role,
          field.batching);
    update_to_source(&work, result, width);
  }
  if (work.status == TK_OK) keep(&work, HOST(record, emit)(context, sink, result));
  HOST(record, destroy)(result);
  return finish(&work);
}

static tk_status apply_graph(void* self, tk_context* context, const tk_record* inputs,
                             tk_record* outputs) {
  (void)self;
  Work work = begin(context, "tk_graph.apply");
  put(&work, outputs, "image", prepared(&work, get(&work, inputs, "image")), TK_ROLE_IMAGE,
      TK_BATCH_STACK);
  return finish(&work);
}

static tk_status restore_graph(void* self, tk_context* context, const tk_record* inputs,
                               tk_record* predictions) {
  (void)self;
  Work work = begin(context, "tk_graph.restore");
  EXPECT(&work, has(inputs, "image"));
  put(&work, predictions, "mask_logits", mirrored(&work, get(&work, predictions, "mask_logits")),
      TK_ROLE_HEATMAP, TK_BATCH_NONE);
  return finish(&work);
}

static const void* extension(const char* id) {
  static const tk_graph graph = {
      .struct_size = sizeof(tk_graph), .apply = apply_graph, .restore = restore_graph};
  trace("tk_component.extension");
  return strcmp(id, TK_GRAPH_EXTENSION) == 0 ? &graph : NULL;
}

static const tk_transform functions = {.struct_size = sizeof(tk_transform), .apply = apply};

const tk_component mirror_transform = {.struct_size = sizeof(tk_component),
                                       .kind = "transform",
                                       .name = "frozen_mirror",
                                       .functions = &functions,
                                       .extension = extension};
