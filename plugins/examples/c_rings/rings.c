/* A dataset. It describes itself when it is created, and then fills one record for each sample. */
#include <stdlib.h>

#include "components.h"

typedef struct Rings {
  int64_t size;
} Rings;

static tk_status create(tk_context* context, const tk_setup* setup, void** self) {
  Rings* rings = malloc(sizeof *rings);
  if (rings == NULL) return context->host->context->fail(context, TK_FAILED, "out of memory");

  /* The host has checked the options against the manifest, and filled in their defaults. */
  const tk_node_api* node = context->host->node;
  rings->size = node->as_int(node->find(setup->options, "size"));

  /* {channels: 3, classes: [ring], splits: {train: {samples: N}, val: {samples: M}}}
   * The classes are there already if a checkpoint or the user has named them. */
  node->set_int(node->child(setup->description, "channels"), 3);
  if (node->find(setup->description, "classes") == NULL) {
    node->set_string(node->append(node->child(setup->description, "classes")), "ring");
  }
  const char* const splits[] = {"train", "val"};
  for (size_t i = 0; i < 2; ++i) {
    tk_node* split = node->child(node->child(setup->description, "splits"), splits[i]);
    node->set_int(node->child(split, "samples"),
                  node->as_int(node->find(setup->options, splits[i])));
  }
  *self = rings;
  return TK_OK;
}

/* The host seeds the context by split and index, so a sample is the same in every epoch. */
static int64_t random_below(tk_context* context, int64_t end) {
  return (int64_t)(context->host->context->random_bits(context) % (uint64_t)end);
}

/* `image` is [3, size, size], and `mask` [1, size, size]. */
static void draw(tk_context* context, int64_t size, uint8_t* image, uint8_t* mask) {
  const int64_t radius = size / 6 + random_below(context, size / 6);
  const int64_t left = random_below(context, size - 2 * radius);
  const int64_t top = random_below(context, size - 2 * radius);
  const int64_t pixels = size * size;
  for (int64_t i = 0; i < pixels; ++i) {
    const int64_t x = i % size - left - radius;
    const int64_t y = i / size - top - radius;
    const int64_t squared = x * x + y * y;
    mask[i] = squared <= radius * radius && 3 * squared >= radius * radius;
    for (int64_t channel = 0; channel < 3; ++channel) {
      image[channel * pixels + i] = (uint8_t)(random_below(context, 160) + (mask[i] ? 90 : 0));
    }
  }
}

/* A field's role tells transforms how to treat it: a mask is flipped with its image. */
static tk_status set(tk_context* context, tk_record* sample, const char* name, tk_tensor* tensor,
                     tk_role role) {
  const tk_field field = {.struct_size = sizeof(tk_field),
                          .name = name,
                          .tensor = tensor,
                          .role = role,
                          .batching = TK_BATCH_STACK};
  return context->host->record->set(context, sample, &field);
}

/* Runs on several threads at once, so it only reads `self`. */
static tk_status get(void* self, tk_context* context, const char* split, int64_t index,
                     tk_record* sample) {
  (void)split, (void)index;
  const tk_tensor_api* tensor = context->host->tensor;
  const int64_t size = ((const Rings*)self)->size;
  const int64_t image_shape[] = {3, size, size};
  const int64_t mask_shape[] = {1, size, size};
  tk_tensor* image = NULL;
  tk_tensor* mask = NULL;
  void* image_bytes = NULL;
  void* mask_bytes = NULL;

  /* A host function that fails has left its message in the context: just return its status. */
  tk_status status = tensor->create(context, TK_UINT8, image_shape, 3, &image, &image_bytes);
  if (status == TK_OK)
    status = tensor->create(context, TK_UINT8, mask_shape, 3, &mask, &mask_bytes);
  if (status == TK_OK) draw(context, size, image_bytes, mask_bytes);
  if (status == TK_OK) status = set(context, sample, "image", image, TK_ROLE_IMAGE);
  if (status == TK_OK) status = set(context, sample, "mask", mask, TK_ROLE_MASK);

  /* The record has references of its own. */
  tensor->release(image);
  tensor->release(mask);
  return status;
}

/* Without `recognize`, it is chosen only by name. */
static const tk_dataset functions = {.struct_size = sizeof(tk_dataset), .get = get};

const tk_component rings_dataset = {.struct_size = sizeof(tk_component),
                                    .kind = "dataset",
                                    .name = "rings",
                                    .functions = &functions,
                                    .create = create,
                                    .destroy = free};
