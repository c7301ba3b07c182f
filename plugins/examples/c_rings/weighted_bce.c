/* A loss. It only calls the host's operations, so it runs on any device and needs no code for its
 * gradient. operations.txt gives their arguments. */
#include <stdlib.h>

#include "components.h"

typedef struct WeightedBce {
  double foreground;
} WeightedBce;

/* A run of operations. After one has failed the rest do nothing, so there is one status to check.
 */
typedef struct Chain {
  tk_context* context;
  tk_status status;
  tk_tensor* results[16];
  size_t count;
} Chain;

/* The chain owns the result. */
static tk_tensor* call(Chain* chain, const char* name, const tk_argument* arguments, size_t count) {
  const tk_operation_api* api = chain->context->host->operation;
  const tk_operation* operation = NULL;
  tk_tensor* result = NULL;
  size_t results = 0;
  if (chain->status == TK_OK) chain->status = api->resolve(chain->context, name, &operation);
  if (chain->status == TK_OK) {
    chain->status = api->call(chain->context, operation, arguments, count, &result, 1, &results);
  }
  return chain->results[chain->count++] = result;
}

static tk_argument tensor(tk_tensor* value) {
  return (tk_argument){.kind = TK_ARG_TENSOR, .value.tensor = value};
}

static tk_argument number(double value) {
  return (tk_argument){.kind = TK_ARG_FLOAT, .value.real = value};
}

static tk_tensor* unary(Chain* chain, const char* name, tk_tensor* x) {
  return call(chain, name, (tk_argument[]){tensor(x)}, 1);
}

static tk_tensor* binary(Chain* chain, const char* name, tk_tensor* x, tk_argument y) {
  return call(chain, name, (tk_argument[]){tensor(x), y}, 2);
}

/* Sets the term `name`, and gives back all that the chain owns. */
static tk_status finish(Chain* chain, tk_record* terms, const char* name, tk_tensor* value) {
  const tk_host* host = chain->context->host;
  const tk_field term = {.struct_size = sizeof(tk_field), .name = name, .tensor = value};
  if (chain->status == TK_OK) chain->status = host->record->set(chain->context, terms, &term);
  while (chain->count > 0) host->tensor->release(chain->results[--chain->count]);
  return chain->status;
}

/* Of logits `x` and a mask `y`, both [B, 1, H, W]: each image's mean, summed over the batch. */
static tk_tensor* cross_entropy(Chain* chain, tk_tensor* x, tk_tensor* y, double foreground) {
  /* foreground * y * log(p) + (1 - y) * log(1 - p), where p = sigmoid(x) */
  tk_tensor* log_p = unary(chain, "aten::log_sigmoid", x);
  tk_tensor* log_not_p = binary(chain, "aten::sub.Tensor", log_p, tensor(x));
  tk_tensor* weight = binary(chain, "aten::mul.Tensor", y, number(foreground));
  tk_tensor* not_y = binary(chain, "aten::rsub.Scalar", y, number(1));
  tk_tensor* inside = binary(chain, "aten::mul.Tensor", weight, tensor(log_p));
  tk_tensor* outside = binary(chain, "aten::mul.Tensor", not_y, tensor(log_not_p));
  tk_tensor* both = binary(chain, "aten::add.Tensor", inside, tensor(outside));

  const int64_t axes[] = {1, 2, 3};
  const tk_argument each_image = {.kind = TK_ARG_INTS, .count = 3, .value.integers = axes};
  const tk_argument all = {.kind = TK_ARG_NONE};
  tk_tensor* means = binary(chain, "aten::mean.dim", both, each_image); /* [B] */
  return unary(chain, "aten::neg", binary(chain, "aten::sum.dim_IntList", means, all));
}

/* A term is a sum. The host divides it by the number of samples, over all processes, since this
 * loss has no `count` to say otherwise. */
static tk_status sum(void* self, tk_context* context, const tk_record* outputs,
                     const tk_record* batch, tk_record* sums) {
  const WeightedBce* loss = self;
  const tk_record_api* record = context->host->record;
  tk_field mask = {.struct_size = sizeof(tk_field)};
  if (!record->find(batch, "mask", &mask)) {
    return context->host->context->fail(context, TK_BAD_INPUT, "it needs data with masks");
  }
  tk_status status = TK_OK;
  tk_field map = {.struct_size = sizeof(tk_field)};
  for (size_t i = 0; status == TK_OK && record->at(outputs, i, &map); ++i) {
    Chain chain = {.context = context};
    tk_tensor* term = cross_entropy(&chain, map.tensor, mask.tensor, loss->foreground);
    status = finish(&chain, sums, map.name, term);
  }
  return status;
}

static tk_status create(tk_context* context, const tk_setup* setup, void** self) {
  WeightedBce* loss = malloc(sizeof *loss);
  if (loss == NULL) return context->host->context->fail(context, TK_FAILED, "out of memory");
  const tk_node_api* node = context->host->node;
  loss->foreground = node->as_float(node->find(setup->options, "foreground"));
  *self = loss;
  return TK_OK;
}

static const tk_loss functions = {.struct_size = sizeof(tk_loss), .sum = sum};

const tk_component weighted_bce_loss = {.struct_size = sizeof(tk_component),
                                        .kind = "loss",
                                        .name = "weighted_bce",
                                        .functions = &functions,
                                        .create = create,
                                        .destroy = free};
