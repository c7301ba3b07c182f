/* Reads an imagined program's configuration, and its weights: for each tensor the name, the rank,
 * the sizes and the values, parted by spaces. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "frozen.h"

enum { MOST_AXES = 4, MOST_VALUES = 256 };

static tk_status convert(void* self, tk_context* context, const tk_node* document,
                         tk_node* recipe) {
  (void)self;
  Work work = begin(context, "tk_importer.convert");
  check_nodes(&work, recipe);
  const tk_node* shape = HOST(node, find)(document, "stem.weight");
  const tk_node* width = shape != NULL
                             ? HOST(node, at)(shape, 0)
                             : HOST(node, find)(HOST(node, find)(document, "FROZEN"), "WIDTH");
  if (work.status != TK_OK || width == NULL) return finish(&work);
  HOST(node, set_string)(HOST(node, child)(recipe, "plugin"), "frozen");
  HOST(node, set_int)(HOST(node, child)(HOST(node, child)(recipe, "model"), "width"),
                      HOST(node, as_int)(width));
  const tk_node* rate = HOST(node, find)(HOST(node, find)(document, "SOLVER"), "RATE");
  if (rate != NULL)
    HOST(node, set_float)(HOST(node, child)(HOST(node, child)(recipe, "optimizer"), "lr"),
                          HOST(node, as_float)(rate));
  return finish(&work);
}

static bool read_number(FILE* file, double least, double most, double* number) {
  char word[32];
  char* end = NULL;
  if (fscanf(file, "%31s", word) != 1) return false;
  *number = strtod(word, &end);
  return *end == '\0' && *number >= least && *number <= most;
}

static bool read_tensor(Work* work, FILE* file, const char* name, tk_record* tensors) {
  double number = 0;
  if (!read_number(file, 0, MOST_AXES, &number)) return false;
  const size_t rank = (size_t)number;
  int64_t shape[MOST_AXES] = {0};
  size_t count = 1;
  for (size_t i = 0; i < rank; ++i) {
    if (!read_number(file, 1, MOST_VALUES, &number)) return false;
    shape[i] = (int64_t)number;
    count *= (size_t)number;
  }
  float values[MOST_VALUES];
  for (size_t i = 0; i < count; ++i) {
    if (i == MOST_VALUES || !read_number(file, -1e6, 1e6, &number)) return false;
    values[i] = (float)number;
  }
  put_plain(work, tensors, name,
            make(work, TK_FLOAT32, shape, rank, values, count * sizeof(float)));
  return finish(work) == TK_OK;
}

static tk_status read_weights(void* self, tk_context* context, const char* path,
                              tk_record* tensors) {
  (void)self;
  Work work = begin(context, "tk_weights.read");
  FILE* file = fopen(path, "r");
  bool sound = file != NULL;
  char name[64];
  while (sound && fscanf(file, "%63s", name) == 1) sound = read_tensor(&work, file, name, tensors);
  if (!sound) refuse(&work, path, "it is not a file of frozen weights");
  if (file != NULL) fclose(file);
  return finish(&work);
}

static const void* extension(const char* id) {
  static const tk_weights weights = {.struct_size = sizeof(tk_weights), .read = read_weights};
  return strcmp(id, TK_WEIGHTS_EXTENSION) == 0 ? &weights : NULL;
}

static const tk_importer functions = {.struct_size = sizeof(tk_importer), .convert = convert};

const tk_component foreign_importer = {.struct_size = sizeof(tk_component),
                                       .kind = "importer",
                                       .name = "frozen_foreign",
                                       .functions = &functions,
                                       .extension = extension};
