#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "frozen.h"

void trace(const char* function) {
  const char* path = getenv("FROZEN_TRACE");
  FILE* file = path != NULL ? fopen(path, "a") : NULL;
  if (file == NULL) return;
  fprintf(file, "%s\n", function);
  fclose(file);
}

Work begin(tk_context* context, const char* callback) {
  trace(callback);
  Work work = {.context = context};
  EXPECT(&work, context->struct_size >= sizeof(tk_context) && context->host == host);
  return work;
}

tk_status finish(Work* work) {
  while (work->held_count > 0) HOST(tensor, release)(work->held[--work->held_count]);
  return work->status;
}

bool keep(Work* work, tk_status status) {
  if (work->status == TK_OK) work->status = status;
  return work->status == TK_OK;
}

static bool fail(Work* work, tk_status status, const char* place, const char* message) {
  if (work->status != TK_OK) return false;
  char text[LONGEST_PATH];
  snprintf(text, sizeof text, "%s: %s", place, message);
  return keep(work, HOST(context, fail)(work->context, status, text));
}

bool refuse(Work* work, const char* place, const char* message) {
  return fail(work, TK_BAD_INPUT, place, message);
}

bool expect(Work* work, bool holds, const char* promise) {
  return holds ? work->status == TK_OK : fail(work, TK_FAILED, "ABI 1.0 is broken", promise);
}

tk_tensor* hold(Work* work, tk_tensor* tensor) {
  if (work->held_count == COUNT(work->held)) abort();
  return work->held[work->held_count++] = tensor;
}

tk_tensor* make(Work* work, tk_dtype dtype, const int64_t* shape, size_t rank, const void* values,
                size_t bytes) {
  tk_tensor* tensor = NULL;
  void* data = NULL;
  if (work->status != TK_OK ||
      !keep(work, HOST(tensor, create)(work->context, dtype, shape, rank, &tensor, &data))) {
    return NULL;
  }
  if (bytes > 0) memcpy(data, values, bytes);
  return hold(work, tensor);
}

tk_tensor* scalar(Work* work, double value) {
  const float single = (float)value;
  return make(work, TK_FLOAT32, NULL, 0, &single, sizeof single);
}

int64_t element_count(const tk_tensor* tensor) {
  if (tensor == NULL) return 0;
  int64_t count = 1;
  for (size_t i = 0; i < HOST(tensor, rank)(tensor); ++i) count *= HOST(tensor, shape)(tensor)[i];
  return count;
}

/* A negative axis counts from the end. */
int64_t size_of(const tk_tensor* tensor, int axis) {
  const int rank = tensor != NULL ? (int)HOST(tensor, rank)(tensor) : 0;
  const int index = axis < 0 ? axis + rank : axis;
  return index >= 0 && index < rank ? HOST(tensor, shape)(tensor)[index] : 0;
}

const double* values_of(Work* work, tk_tensor* tensor) {
  tk_tensor* mapped = NULL;
  const void* data = NULL;
  if (work->status != TK_OK ||
      !keep(work, HOST(tensor, map)(work->context, tensor, TK_FLOAT64, &mapped, &data))) {
    return NULL;
  }
  hold(work, mapped);
  return data;
}

double value_at(Work* work, tk_tensor* tensor, int64_t index) {
  const double* values = values_of(work, tensor);
  return EXPECT(work, index < element_count(tensor)) ? values[index] : 0;
}

bool has(const tk_record* record, const char* name) {
  tk_field field = {.struct_size = sizeof(tk_field)};
  return HOST(record, find)(record, name, &field);
}

tk_tensor* get(Work* work, const tk_record* record, const char* name) {
  tk_field field = {.struct_size = sizeof(tk_field)};
  if (work->status != TK_OK) return NULL;
  if (!HOST(record, find)(record, name, &field)) {
    refuse(work, name, "there is no such field");
    return NULL;
  }
  HOST(tensor, retain)(field.tensor);
  return hold(work, field.tensor);
}

void put(Work* work, tk_record* record, const char* name, tk_tensor* tensor, tk_role role,
         tk_batching batching) {
  const tk_field field = {.struct_size = sizeof(tk_field),
                          .name = name,
                          .tensor = tensor,
                          .role = role,
                          .batching = batching};
  if (work->status == TK_OK) keep(work, HOST(record, set)(work->context, record, &field));
}

void put_plain(Work* work, tk_record* record, const char* name, tk_tensor* tensor) {
  put(work, record, name, tensor, TK_ROLE_PLAIN, TK_BATCH_NONE);
}

void read_source(Work* work, const char* path, const void* bytes, size_t count, tk_record* record) {
  const tk_source source = {
      .struct_size = sizeof(tk_source), .path = path, .bytes = bytes, .byte_count = count};
  trace("tk_host.read");
  if (work->status == TK_OK) keep(work, host->read(work->context, &source, record));
}

void* allocate(Work* work, size_t bytes) {
  void* memory = work->status == TK_OK ? calloc(1, bytes > 0 ? bytes : 1) : NULL;
  if (memory == NULL) fail(work, TK_FAILED, "calloc", "out of memory");
  return memory;
}

void destroy_allocated(void* self) {
  trace("tk_component.destroy");
  free(self);
}

tk_tensor* call(Work* work, const char* name, const tk_argument* arguments, size_t count) {
  const tk_operation* operation = NULL;
  tk_tensor* result = NULL;
  size_t results = 0;
  if (work->status == TK_OK &&
      keep(work, HOST(operation, resolve)(work->context, name, &operation)) &&
      keep(work, HOST(operation, call)(work->context, operation, arguments, count, &result, 1,
                                       &results))) {
    EXPECT(work, results == 1);
  }
  return hold(work, result);
}

tk_tensor* as_float32(Work* work, tk_tensor* x) {
  return CALL(work, "aten::to.dtype", TENSOR(x), DTYPE(TK_FLOAT32));
}

tk_tensor* mirrored(Work* work, tk_tensor* x) {
  return CALL(work, "aten::flip", TENSOR(x), INTS(-1));
}

tk_tensor* total(Work* work, tk_tensor* x) {
  return CALL(work, "aten::sum.dim_IntList", TENSOR(x), NONE);
}

/* For an operation from the field "x" to the field "y". */
tk_tensor* apply_own(Work* work, const tk_own_operation* operation, tk_tensor* x) {
  trace("tk_host.extension");
  const tk_own_operation_api* own = host->extension(TK_OWN_OPERATION_EXTENSION);
  tk_record* inputs = NULL;
  tk_record* outputs = NULL;
  if (EXPECT(work, own != NULL && own->struct_size >= sizeof *own) &&
      keep(work, HOST(record, create)(work->context, NULL, &inputs)) &&
      keep(work, HOST(record, create)(work->context, NULL, &outputs))) {
    put_plain(work, inputs, "x", x);
    trace("tk_own_operation_api.apply");
    if (work->status == TK_OK) keep(work, own->apply(work->context, operation, inputs, outputs));
  }
  tk_tensor* y = get(work, outputs, "y");
  HOST(record, destroy)(inputs);
  HOST(record, destroy)(outputs);
  return y;
}
