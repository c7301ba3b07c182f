/* The mean squared error, with the sum of squares as an operation on mapped memory. */
#include <stdlib.h>

#include "frozen.h"

static tk_status sum_squares(tk_context* context, const tk_record* inputs, tk_record* outputs) {
  Work work = begin(context, "tk_own_operation.forward");
  tk_tensor* x = get(&work, inputs, "x");
  const double* values = values_of(&work, x);
  const int64_t count = values != NULL ? element_count(x) : 0;
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += values[i] * values[i];
  put_plain(&work, outputs, "y", scalar(&work, sum));
  return finish(&work);
}

static tk_status sum_squares_backward(tk_context* context, const tk_record* inputs,
                                      const tk_record* gradients, tk_record* results) {
  Work work = begin(context, "tk_own_operation.backward");
  tk_tensor* x = get(&work, inputs, "x");
  const double factor = 2 * value_at(&work, get(&work, gradients, "y"), 0);
  const double* values = values_of(&work, x);
  const size_t count = (size_t)element_count(x);
  float* slopes = allocate(&work, count * sizeof(float));
  if (slopes == NULL) return finish(&work);
  for (size_t i = 0; i < count; ++i) slopes[i] = (float)(factor * values[i]);
  put_plain(&work, results, "x",
            make(&work, TK_FLOAT32, HOST(tensor, shape)(x), HOST(tensor, rank)(x), slopes,
                 count * sizeof(float)));
  free(slopes);
  return finish(&work);
}

static const tk_own_operation own_squares = {.struct_size = sizeof(tk_own_operation),
                                             .name = "frozen_squares",
                                             .forward = sum_squares,
                                             .backward = sum_squares_backward};

static tk_tensor* errors_of(Work* work, const tk_record* outputs, const tk_record* batch) {
  tk_tensor* logits = as_float32(work, get(work, outputs, "logits"));
  return CALL(work, "aten::sub.Tensor", TENSOR(logits), TENSOR(get(work, batch, "target")));
}

static tk_status sum(void* self, tk_context* context, const tk_record* outputs,
                     const tk_record* batch, tk_record* sums) {
  (void)self;
  Work work = begin(context, "tk_loss.sum");
  put_plain(&work, sums, "squares",
            apply_own(&work, &own_squares, errors_of(&work, outputs, batch)));
  return finish(&work);
}

/* For the fields of frozen_grids. */
static void check_batching(Work* work, const tk_record* batch, int64_t samples) {
  const int64_t objects = size_of(get(work, batch, "boxes"), 0);
  tk_tensor* counts = get(work, batch, "boxes.counts");
  tk_tensor* present = get(work, batch, "present");
  EXPECT(work, element_count(counts) == samples && size_of(present, 0) == samples);
  EXPECT(work, value_at(work, total(work, counts), 0) == (double)objects);
  EXPECT(work, value_at(work, total(work, present), 0) == (double)objects);
  EXPECT(work, !has(batch, "private"));
}

static tk_status count(void* self, tk_context* context, const tk_record* batch, tk_record* counts) {
  (void)self;
  Work work = begin(context, "tk_loss.count");
  tk_tensor* target = get(&work, batch, "target");
  if (has(batch, "present")) check_batching(&work, batch, size_of(target, 0));
  put_plain(&work, counts, "squares", scalar(&work, (double)element_count(target)));
  return finish(&work);
}

static tk_status measure(void* self, tk_context* context, const tk_record* outputs,
                         const tk_record* batch, tk_record* measures) {
  (void)self;
  Work work = begin(context, "tk_loss.measure");
  tk_tensor* errors = errors_of(&work, outputs, batch);
  put_plain(&work, measures, "drift", CALL(&work, "aten::mean.dim", TENSOR(errors), NONE));
  return finish(&work);
}

static const tk_loss functions = {
    .struct_size = sizeof(tk_loss), .sum = sum, .count = count, .measure = measure};

const tk_component squares_loss = {.struct_size = sizeof(tk_component),
                                   .kind = "loss",
                                   .name = "frozen_squares",
                                   .functions = &functions};
