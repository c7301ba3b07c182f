/* One network, whole and in stages: a convolution, batch norm, x * sigmoid(x) as an operation of
 * its own, and a convolution to one map. */
#include <string.h>

#include "frozen.h"

enum { STEM, GAIN, SHIFT, MEAN, VARIANCE, BATCHES, HEAD, BIAS, SLOTS };

typedef struct Network {
  const tk_slot* slots[SLOTS];
  bool expects_first_values;
  bool expects_frozen_norm;
} Network;

static tk_status swish(tk_context* context, const tk_record* inputs, tk_record* outputs) {
  Work work = begin(context, "tk_own_operation.forward");
  tk_tensor* x = get(&work, inputs, "x");
  tk_tensor* gate = CALL(&work, "aten::sigmoid", TENSOR(x));
  put_plain(&work, outputs, "y", CALL(&work, "aten::mul.Tensor", TENSOR(x), TENSOR(gate)));
  return finish(&work);
}

static tk_status swish_backward(tk_context* context, const tk_record* inputs,
                                const tk_record* gradients, tk_record* results) {
  Work work = begin(context, "tk_own_operation.backward");
  tk_tensor* x = get(&work, inputs, "x");
  tk_tensor* gate = CALL(&work, "aten::sigmoid", TENSOR(x));
  /* gate * (1 + x * (1 - gate)) */
  tk_tensor* slope = CALL(&work, "aten::rsub.Scalar", TENSOR(gate), INT(1));
  slope = CALL(&work, "aten::mul.Tensor", TENSOR(slope), TENSOR(x));
  slope = CALL(&work, "aten::add.Tensor", TENSOR(slope), INT(1));
  slope = CALL(&work, "aten::mul.Tensor", TENSOR(slope), TENSOR(gate));
  put_plain(&work, results, "x",
            CALL(&work, "aten::mul.Tensor", TENSOR(slope), TENSOR(get(&work, gradients, "y"))));
  return finish(&work);
}

static const tk_own_operation own_swish = {.struct_size = sizeof(tk_own_operation),
                                           .name = "frozen_swish",
                                           .forward = swish,
                                           .backward = swish_backward};

static void declare(Work* work, Network* network, int64_t channels, int64_t width) {
  const tk_declaration declarations[SLOTS] = {
      [STEM] = {.name = "stem.weight",
                .backbone_name = "trunk.weight",
                .shape = LIST(int64_t, width, channels, 3, 3),
                .rank = 4,
                .initializer = TK_INIT_UNIFORM,
                .a = -0.125,
                .b = 0.5},
      [GAIN] = {.name = "norm.weight",
                .flags = TK_STATE_NO_DECAY,
                .initializer = TK_INIT_PATTERN,
                .pattern = LIST(double, 1, 0.5),
                .pattern_size = width % 2 == 0 ? 2 : 1},
      [SHIFT] = {.name = "norm.bias", .flags = TK_STATE_NO_DECAY},
      [MEAN] = {.name = "norm.running_mean", .flags = TK_STATE_BUFFER},
      [VARIANCE] = {.name = "norm.running_var",
                    .flags = TK_STATE_BUFFER,
                    .initializer = TK_INIT_CONSTANT,
                    .a = 1},
      [BATCHES] = {.name = "norm.num_batches_tracked", .dtype = TK_INT64, .flags = TK_STATE_BUFFER},
      [HEAD] = {.name = "head.weight",
                .shape = LIST(int64_t, 1, width, 1, 1),
                .rank = 4,
                .initializer = TK_INIT_NORMAL,
                .a = 0.5,
                .b = 0.01},
      [BIAS] = {.name = "head.bias",
                .shape = LIST(int64_t, 1),
                .rank = 1,
                .initializer = TK_INIT_TRUNCATED_NORMAL,
                .a = -0.25,
                .b = 0.01}};
  for (size_t i = 0; i < SLOTS && work->status == TK_OK; ++i) {
    tk_declaration declaration = declarations[i];
    declaration.struct_size = sizeof(tk_declaration);
    if (i != BATCHES) declaration.dtype = TK_FLOAT32;
    if (i >= GAIN && i <= VARIANCE) {
      declaration.shape = &width;
      declaration.rank = 1;
    }
    keep(work, HOST(state, declare)(work->context, &declaration, &network->slots[i]));
  }
}

static tk_status create(tk_context* context, const tk_setup* setup, void** self) {
  Work work = begin(context, "tk_component.create");
  const char* expects = HOST(node, as_string)(HOST(node, find)(setup->options, "expects"));
  EXPECT(&work, expects != NULL);
  Network* network = allocate(&work, sizeof(Network));
  if (network == NULL) return finish(&work);
  network->expects_first_values = strcmp(expects, "first_values") == 0;
  network->expects_frozen_norm = strcmp(expects, "frozen_norm") == 0;
  declare(&work, network, HOST(node, as_int)(HOST(node, find)(setup->description, "channels")),
          HOST(node, as_int)(HOST(node, find)(setup->options, "width")));
  if (work.status == TK_OK) {
    HOST(node, set_int)(HOST(node, child)(setup->description, "size_multiple"), 1);
    *self = network;
  } else {
    destroy_allocated(network);
  }
  return finish(&work);
}

static tk_tensor* state(Work* work, const Network* network, size_t slot) {
  tk_tensor* tensor = NULL;
  if (work->status == TK_OK)
    keep(work, HOST(state, read)(work->context, network->slots[slot], &tensor));
  return hold(work, tensor);
}

static bool lies_within(Work* work, tk_tensor* tensor, double least, double most) {
  const double* values = values_of(work, tensor);
  for (int64_t i = 0; values != NULL && i < element_count(tensor); ++i) {
    if (values[i] < least || values[i] > most) return false;
  }
  return true;
}

static void check_first_values(Work* work, const Network* network) {
  const int64_t step = work->context->step;
  EXPECT(work, value_at(work, state(work, network, BATCHES), 0) == (double)step);
  if (step > 0) return;
  EXPECT(work, work->context->epoch == 0);
  EXPECT(work, lies_within(work, state(work, network, STEM), -0.125, 0.5));
  EXPECT(work, lies_within(work, state(work, network, VARIANCE), 1, 1));
  EXPECT(work, lies_within(work, state(work, network, HEAD), 0.4, 0.6));
  EXPECT(work, lies_within(work, state(work, network, BIAS), -0.2701, -0.2299));
  tk_tensor* gain = state(work, network, GAIN);
  for (int64_t i = 0; i < element_count(gain); ++i)
    EXPECT(work, value_at(work, gain, i) == (i % 2 == 1 && element_count(gain) % 2 == 0 ? 0.5 : 1));
}

static tk_tensor* convolve(Work* work, tk_tensor* x, tk_tensor* weight, tk_tensor* bias,
                           int64_t padding) {
  return CALL(work, "aten::convolution", TENSOR(x), TENSOR(weight), TENSOR(bias), INTS(1, 1),
              INTS(padding, padding), INTS(1, 1), BOOL(false), INTS(0, 0), INT(1));
}

static tk_tensor* features_of(Work* work, const Network* network, tk_tensor* image) {
  const bool training = HOST(state, is_training)(work->context, "norm");
  if (work->context->mode == TK_MODE_EVAL || network->expects_frozen_norm) EXPECT(work, !training);
  tk_tensor* x = convolve(work, image, state(work, network, STEM), NULL, 1); /* [B, width, H, W] */
  x = CALL(work, "aten::batch_norm", TENSOR(x), TENSOR(state(work, network, GAIN)),
           TENSOR(state(work, network, SHIFT)), TENSOR(state(work, network, MEAN)),
           TENSOR(state(work, network, VARIANCE)), BOOL(training), FLOAT(0.5), FLOAT(1e-5),
           BOOL(false));
  return apply_own(work, &own_swish, x);
}

static void put_logits(Work* work, const Network* network, tk_tensor* features,
                       tk_record* outputs) {
  tk_tensor* logits =
      convolve(work, features, state(work, network, HEAD), state(work, network, BIAS), 0);
  put_plain(work, outputs, "logits", logits); /* [B, 1, H, W] */
}

static tk_status forward(void* self, tk_context* context, const tk_record* batch,
                         tk_record* outputs) {
  const Network* network = self;
  Work work = begin(context, "tk_model.forward");
  if (network->expects_first_values && context->mode == TK_MODE_TRAIN)
    check_first_values(&work, network);
  put_logits(&work, network, features_of(&work, network, get(&work, batch, "image")), outputs);
  return finish(&work);
}

static void add_text(tk_node* map, const char* list, const char* text) {
  HOST(node, set_string)(HOST(node, append)(HOST(node, child)(map, list)), text);
}

static tk_node* add_stage(tk_node* stages, const char* name, const char* reads,
                          const char* writes) {
  tk_node* stage = HOST(node, append)(stages);
  HOST(node, set_string)(HOST(node, child)(stage, "name"), name);
  add_text(stage, "scopes", name);
  add_text(stage, "reads", reads);
  add_text(stage, "writes", writes);
  return stage;
}

static tk_status describe_stages(void* self, tk_context* context, tk_node* stages) {
  (void)self;
  Work work = begin(context, "tk_stages.describe");
  add_text(add_stage(stages, "stem", "image", "features"), "scopes", "norm");
  add_stage(stages, "head", "features", "logits");
  return finish(&work);
}

static tk_status run_stage(void* self, tk_context* context, size_t index, const tk_record* inputs,
                           tk_record* outputs) {
  Work work = begin(context, "tk_stages.run");
  EXPECT(&work, index < 2 && HOST(record, size)(inputs) == 1);
  if (index == 0) {
    put_plain(&work, outputs, "features", features_of(&work, self, get(&work, inputs, "image")));
  } else {
    put_logits(&work, self, get(&work, inputs, "features"), outputs);
  }
  return finish(&work);
}

static const void* extension(const char* id) {
  static const tk_stages stages = {
      .struct_size = sizeof(tk_stages), .describe = describe_stages, .run = run_stage};
  return strcmp(id, TK_STAGES_EXTENSION) == 0 ? &stages : NULL;
}

static const tk_model with_forward = {.struct_size = sizeof(tk_model), .forward = forward};
static const tk_model without_forward = {.struct_size = sizeof(tk_model)};

const tk_component whole_model = {.struct_size = sizeof(tk_component),
                                  .kind = "model",
                                  .name = "frozen_whole",
                                  .functions = &with_forward,
                                  .create = create,
                                  .destroy = destroy_allocated};
const tk_component staged_model = {.struct_size = sizeof(tk_component),
                                   .kind = "model",
                                   .name = "frozen_staged",
                                   .functions = &without_forward,
                                   .create = create,
                                   .destroy = destroy_allocated,
                                   .extension = extension};
