/* What the files of the frozen plugin share. It segments pictures of 8 x 8 digits: those from 5 up
 * are the foreground. */
#ifndef FROZEN_H
#define FROZEN_H

#include "toolkit/abi.h"

enum { SIDE = 8, PIXELS = SIDE * SIDE, LONGEST_PATH = 4096 };

extern const tk_host* host;

extern const tk_component grid_reader, film_reader, series_reader, grid_dataset, mirror_transform,
    level_codec, whole_model, staged_model, squares_loss, accuracy_metric, text_writer,
    foreign_importer;

/* Appends `function` to the file that FROZEN_TRACE names, by which the tests know what has run. */
void trace(const char* function);
#define HOST(table, function) (trace("tk_" #table "_api." #function), host->table->function)

/* One callback's work. It holds tensors until `finish`, and keeps the first failure, after which
 * the functions below do nothing and return null or zero. */
typedef struct Work {
  tk_context* context;
  tk_status status;
  tk_tensor* held[128];
  size_t held_count;
} Work;

Work begin(tk_context* context, const char* callback);
tk_status finish(Work* work);

/* Each returns whether the work is still sound. */
bool keep(Work* work, tk_status status);
bool refuse(Work* work, const char* place, const char* message);
bool expect(Work* work, bool holds, const char* promise);
#define EXPECT(work, condition) expect(work, condition, #condition)

tk_tensor* hold(Work* work, tk_tensor* tensor);
tk_tensor* make(Work* work, tk_dtype dtype, const int64_t* shape, size_t rank, const void* values,
                size_t bytes);
tk_tensor* scalar(Work* work, double value);
int64_t element_count(const tk_tensor* tensor);
int64_t size_of(const tk_tensor* tensor, int axis);
const double* values_of(Work* work, tk_tensor* tensor);
double value_at(Work* work, tk_tensor* tensor, int64_t index);

bool has(const tk_record* record, const char* name);
tk_tensor* get(Work* work, const tk_record* record, const char* name);
void put(Work* work, tk_record* record, const char* name, tk_tensor* tensor, tk_role role,
         tk_batching batching);
void put_plain(Work* work, tk_record* record, const char* name, tk_tensor* tensor);
void read_source(Work* work, const char* path, const void* bytes, size_t count, tk_record* record);
void* allocate(Work* work, size_t bytes);
void destroy_allocated(void* self);

tk_tensor* call(Work* work, const char* name, const tk_argument* arguments, size_t count);
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define LIST(type, ...) ((const type[]){__VA_ARGS__})
#define CALL(work, name, ...) \
  call(work, name, LIST(tk_argument, __VA_ARGS__), COUNT(LIST(tk_argument, __VA_ARGS__)))

#define NONE {.kind = TK_ARG_NONE}
#define TENSOR(x) {.kind = TK_ARG_TENSOR, .value.tensor = (x)}
#define BOOL(x) {.kind = TK_ARG_BOOL, .value.integer = (x)}
#define INT(x) {.kind = TK_ARG_INT, .value.integer = (x)}
#define FLOAT(x) {.kind = TK_ARG_FLOAT, .value.real = (x)}
#define DTYPE(x) {.kind = TK_ARG_DTYPE, .value.integer = (x)}
#define INTS(...)                              \
  {.kind = TK_ARG_INTS,                        \
   .count = COUNT(LIST(int64_t, __VA_ARGS__)), \
   .value.integers = LIST(int64_t, __VA_ARGS__)}

tk_tensor* as_float32(Work* work, tk_tensor* x);
tk_tensor* mirrored(Work* work, tk_tensor* x);
tk_tensor* total(Work* work, tk_tensor* x);
tk_tensor* apply_own(Work* work, const tk_own_operation* operation, tk_tensor* x);

/* These try the host's tables, and the last leaves `scratch` an empty map. */
void check_context(Work* work);
void check_tensors(Work* work);
void check_operations(Work* work);
void check_records(Work* work);
void check_nodes(Work* work, tk_node* scratch);

#endif
