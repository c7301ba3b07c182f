/* Tries the host's tables against what their headers say. */
#include <string.h>

#include "frozen.h"

static bool same(const char* a, const char* b) { return a != NULL && strcmp(a, b) == 0; }

static bool holds(Work* work, tk_tensor* tensor, const double* expected, size_t count) {
  const double* values = values_of(work, tensor);
  if (values == NULL || element_count(tensor) != (int64_t)count) return false;
  for (size_t i = 0; i < count; ++i) {
    if (values[i] != expected[i]) return false;
  }
  return true;
}
#define EXPECT_VALUES(work, tensor, ...)                                                         \
  expect(work, holds(work, tensor, LIST(double, __VA_ARGS__), COUNT(LIST(double, __VA_ARGS__))), \
         #tensor " holds " #__VA_ARGS__)

/* [[1, 2, 3], [4, 5, 6]] */
static tk_tensor* one_to_six(Work* work) {
  const float values[] = {1, 2, 3, 4, 5, 6};
  return make(work, TK_FLOAT32, LIST(int64_t, 2, 3), 2, values, sizeof values);
}

void check_context(Work* work) {
  tk_context* context = work->context;
  EXPECT(work, host->struct_size >= sizeof(tk_host) && host->abi_major == 1);
  EXPECT(work, host->context->struct_size >= sizeof(tk_context_api));
  EXPECT(work, host->tensor->struct_size >= sizeof(tk_tensor_api));
  EXPECT(work, host->operation->struct_size >= sizeof(tk_operation_api));
  EXPECT(work, host->record->struct_size >= sizeof(tk_record_api));
  EXPECT(work, host->node->struct_size >= sizeof(tk_node_api));
  EXPECT(work, host->state->struct_size >= sizeof(tk_state_api));
  EXPECT(work, host->extension("toolkit.no_such_ability/1") == NULL);

  if (!EXPECT(work, same(HOST(context, error)(context), ""))) return;
  EXPECT(work, HOST(context, fail)(context, TK_BAD_INPUT, "a trial") == TK_BAD_INPUT);
  EXPECT(work, same(HOST(context, error)(context), "a trial"));

  const uint64_t first = HOST(context, random_bits)(context);
  EXPECT(work, HOST(context, random_bits)(context) != first);
  for (int i = 0; i < 2; ++i) HOST(context, log)(context, TK_INFO, "The frozen plugin says hello");
}

void check_tensors(Work* work) {
  /* The number 1 in each type. */
  const struct {
    tk_dtype dtype;
    const void* one;
    size_t bytes;
  } types[] = {{TK_BOOL, LIST(bool, true), 1},
               {TK_UINT8, LIST(uint8_t, 1), 1},
               {TK_INT8, LIST(int8_t, 1), 1},
               {TK_UINT16, LIST(uint16_t, 1), 2},
               {TK_INT16, LIST(int16_t, 1), 2},
               {TK_INT32, LIST(int32_t, 1), 4},
               {TK_INT64, LIST(int64_t, 1), 8},
               {TK_FLOAT16, LIST(uint16_t, 0x3C00), 2},
               {TK_BFLOAT16, LIST(uint16_t, 0x3F80), 2},
               {TK_FLOAT32, LIST(float, 1), 4},
               {TK_FLOAT64, LIST(double, 1), 8}};
  for (size_t i = 0; i < COUNT(types); ++i) {
    tk_tensor* pair = make(work, types[i].dtype, LIST(int64_t, 2), 1, types[i].one, types[i].bytes);
    if (!EXPECT_VALUES(work, pair, 1, 0)) return;
    EXPECT(work, HOST(tensor, dtype)(pair) == types[i].dtype);
  }

  tk_tensor* turned = CALL(work, "aten::permute", TENSOR(one_to_six(work)), INTS(1, 0));
  EXPECT(work, size_of(turned, 0) == 3 && size_of(turned, 1) == 2);
  EXPECT_VALUES(work, turned, 1, 4, 2, 5, 3, 6);
  HOST(tensor, retain)(NULL);
  HOST(tensor, release)(NULL);

  tk_tensor* untouched = NULL;
  void* data = NULL;
  if (work->status != TK_OK) return;
  EXPECT(work, HOST(tensor, create)(work->context, 0, NULL, 0, &untouched, &data) != TK_OK);
  EXPECT(work, untouched == NULL && data == NULL);
}

static void check_several_results(Work* work, tk_tensor* x) {
  const tk_operation* chunk = NULL;
  if (work->status != TK_OK ||
      !keep(work, HOST(operation, resolve)(work->context, "aten::chunk", &chunk))) {
    return;
  }
  const tk_argument arguments[] = {TENSOR(x), INT(2)};
  tk_tensor* rows[2] = {NULL, NULL};
  size_t count = 0;
  EXPECT(work, HOST(operation, call)(work->context, chunk, arguments, 2, rows, 1, &count) != TK_OK);
  if (!EXPECT(work, rows[0] == NULL && count == 0)) return;
  keep(work, HOST(operation, call)(work->context, chunk, arguments, 2, rows, 2, &count));
  EXPECT(work, count == 2);
  hold(work, rows[0]);
  hold(work, rows[1]);
  EXPECT_VALUES(work, rows[1], 4, 5, 6);
}

void check_operations(Work* work) {
  tk_tensor* x = one_to_six(work);
  tk_tensor* y = CALL(work, "aten::add.Tensor", TENSOR(x), FLOAT(0.25), INT(2));
  EXPECT_VALUES(work, y, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5);
  y = CALL(work, "aten::slice.Tensor", TENSOR(x), {.kind = TK_ARG_DEFAULT}, NONE, INT(1));
  EXPECT_VALUES(work, y, 1, 2, 3);
  y = CALL(work, "aten::div.Tensor_mode", TENSOR(x), INT(4),
           {.kind = TK_ARG_STRING, .value.string = "floor"});
  EXPECT_VALUES(work, y, 0, 0, 0, 1, 1, 1);
  y = CALL(work, "aten::sum.dim_IntList", TENSOR(x), INT(1), BOOL(true), DTYPE(TK_INT64));
  if (!EXPECT_VALUES(work, y, 6, 15)) return;
  EXPECT(work, HOST(tensor, rank)(y) == 2 && HOST(tensor, dtype)(y) == TK_INT64);

  tk_tensor* const parts[] = {y, y};
  y = CALL(work, "aten::cat", {.kind = TK_ARG_TENSORS, .count = 2, .value.tensors = parts}, INT(1));
  EXPECT_VALUES(work, y, 6, 6, 15, 15);

  /* No promised operation takes a list of floats, or gives a number. */
  y = CALL(work, "aten::reshape", TENSOR(x), INTS(1, 1, 6));
  y = CALL(work, "aten::upsample_nearest1d.vec", TENSOR(y), TENSOR(NULL),
           {.kind = TK_ARG_FLOATS, .count = 1, .value.reals = LIST(double, 0.5)});
  EXPECT_VALUES(work, y, 1, 3, 5);
  y = CALL(work, "aten::item", TENSOR(total(work, x)));
  if (!EXPECT_VALUES(work, y, 21)) return;
  EXPECT(work, HOST(tensor, rank)(y) == 0);

  check_several_results(work, x);
  if (!EXPECT_VALUES(work, x, 1, 2, 3, 4, 5, 6)) return;
  const tk_operation* unknown = NULL;
  EXPECT(work, HOST(operation, resolve)(work->context, "aten::no_such", &unknown) != TK_OK);
  EXPECT(work, unknown == NULL && strstr(HOST(context, error)(work->context), "no_such") != NULL);
}

void check_records(Work* work) {
  tk_record* original = NULL;
  tk_record* copy = NULL;
  if (work->status != TK_OK || !keep(work, HOST(record, create)(work->context, NULL, &original)))
    return;
  put_plain(work, original, "z", scalar(work, 1));
  put_plain(work, original, "a", scalar(work, 2));
  put(work, original, "z", one_to_six(work), TK_ROLE_PER_OBJECT, TK_BATCH_PAD);
  keep(work, HOST(record, set_text)(work->context, original, "key", "value"));
  if (keep(work, HOST(record, create)(work->context, original, &copy))) {
    HOST(record, erase)(original, "z");
    HOST(record, erase)(original, "absent");
    EXPECT(work, HOST(record, size)(original) == 1 && !has(original, "z"));

    tk_field field = {.struct_size = sizeof(tk_field)};
    EXPECT(work, HOST(record, size)(copy) == 2 && !HOST(record, at)(copy, 2, &field));
    EXPECT(work, HOST(record, at)(copy, 0, &field) && same(field.name, "z"));
    EXPECT(work, field.role == TK_ROLE_PER_OBJECT && field.batching == TK_BATCH_PAD);
    EXPECT_VALUES(work, field.tensor, 1, 2, 3, 4, 5, 6);
    EXPECT(work, same(HOST(record, text)(copy, "key"), "value"));
    EXPECT(work, HOST(record, text)(copy, "absent") == NULL);
  }
  HOST(record, destroy)(original);
  HOST(record, destroy)(copy);
  HOST(record, destroy)(NULL);
}

void check_nodes(Work* work, tk_node* scratch) {
  HOST(node, set_bool)(HOST(node, child)(scratch, "z"), true);
  tk_node* list = HOST(node, child)(scratch, "a");
  EXPECT(work, HOST(node, kind)(list) == TK_NODE_NULL);
  HOST(node, set_int)(HOST(node, append)(list), INT64_MIN);
  HOST(node, set_float)(HOST(node, append)(list), 2.5);
  HOST(node, set_string)(HOST(node, append)(list), "text");

  EXPECT(work, HOST(node, kind)(scratch) == TK_NODE_MAP && HOST(node, size)(scratch) == 2);
  EXPECT(work, same(HOST(node, key_at)(scratch, 1), "a") && HOST(node, key_at)(scratch, 2) == NULL);
  EXPECT(work, HOST(node, kind)(list) == TK_NODE_LIST && HOST(node, at)(list, 3) == NULL);
  const tk_node* flag = HOST(node, at)(scratch, 0);
  const tk_node* integer = HOST(node, at)(list, 0);
  const tk_node* real = HOST(node, at)(list, 1);
  const tk_node* text = HOST(node, at)(list, 2);
  EXPECT(work, HOST(node, kind)(flag) == TK_NODE_BOOL && HOST(node, as_bool)(flag));
  EXPECT(work,
         HOST(node, kind)(integer) == TK_NODE_INT && HOST(node, as_int)(integer) == INT64_MIN);
  EXPECT(work, HOST(node, kind)(real) == TK_NODE_FLOAT && HOST(node, as_float)(real) == 2.5);
  EXPECT(work,
         HOST(node, kind)(text) == TK_NODE_STRING && same(HOST(node, as_string)(text), "text"));
  EXPECT(work, HOST(node, as_float)(integer) == (double)INT64_MIN && HOST(node, as_int)(real) == 0);
  EXPECT(work, HOST(node, as_string)(flag) == NULL && HOST(node, size)(text) == 0);
  EXPECT(work, HOST(node, find)(HOST(node, find)(scratch, "absent"), "deeper") == NULL);
  EXPECT(work, HOST(node, kind)(NULL) == TK_NODE_NULL && !HOST(node, as_bool)(NULL));

  for (tk_node_kind kind = TK_NODE_NULL; kind <= TK_NODE_MAP; ++kind) {
    HOST(node, reset)(scratch, kind);
    EXPECT(work, HOST(node, kind)(scratch) == kind && HOST(node, size)(scratch) == 0);
  }
}
