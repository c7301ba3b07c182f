/* A dataset whose folder has lines of "SPLIT FILE" in frozen.txt. Without a folder, its pictures
 * come from a formula. A sample has a field of each role and of each batching rule. */
#include <stdio.h>
#include <string.h>

#include "frozen.h"

enum { MOST_FILES = 8, LONGEST_NAME = 64 };
static const char* const splits[] = {"train", "val"};

typedef struct Grids {
  char folder[LONGEST_PATH - LONGEST_NAME - 1];
  char files[2][MOST_FILES][LONGEST_NAME];
  int64_t counts[2];
} Grids;

static FILE* open_in(const char* folder, const char* name) {
  char path[LONGEST_PATH];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  return fopen(path, "r");
}

static bool exists(const char* folder, const char* name) {
  FILE* file = open_in(folder, name);
  return file != NULL && fclose(file) == 0;
}

static tk_status recognize(tk_context* context, const char* path, bool* recognized) {
  Work work = begin(context, "tk_dataset.recognize");
  *recognized = exists(path, "frozen.txt");
  return finish(&work);
}

static void read_index(Work* work, Grids* grids) {
  FILE* index = open_in(grids->folder, "frozen.txt");
  if (index == NULL) {
    refuse(work, grids->folder, "it has no frozen.txt");
    return;
  }
  char split[LONGEST_NAME];
  char name[LONGEST_NAME];
  while (fscanf(index, "%63s %63s", split, name) == 2) {
    const size_t which = strcmp(split, "train") != 0;
    if (!exists(grids->folder, name) || grids->counts[which] == MOST_FILES) {
      HOST(context, report_problem)(work->context, TK_ERROR, name, "it cannot be taken");
      continue;
    }
    if (strcmp(split, splits[which]) != 0)
      HOST(context, report_problem)(work->context, TK_WARNING, name, "its split is taken for val");
    memcpy(grids->files[which][grids->counts[which]++], name, sizeof name);
  }
  fclose(index);
}

static void describe(const Grids* grids, tk_node* description) {
  HOST(node, set_int)(HOST(node, child)(description, "channels"), 1);
  if (HOST(node, find)(description, "classes") == NULL)
    HOST(node, set_string)(HOST(node, append)(HOST(node, child)(description, "classes")), "bright");
  for (size_t i = 0; i < COUNT(splits); ++i) {
    tk_node* split = HOST(node, child)(HOST(node, child)(description, "splits"), splits[i]);
    HOST(node, set_int)(HOST(node, child)(split, "samples"), grids->counts[i]);
  }
}

static tk_status create(tk_context* context, const tk_setup* setup, void** self) {
  Work work = begin(context, "tk_component.create");
  EXPECT(&work, setup->struct_size >= sizeof(tk_setup));
  check_context(&work);
  check_tensors(&work);
  check_operations(&work);
  check_records(&work);

  Grids* grids = allocate(&work, sizeof(Grids));
  if (grids == NULL) return finish(&work);
  snprintf(grids->folder, sizeof grids->folder, "%s", setup->path);
  if (*setup->path != '\0') {
    read_index(&work, grids);
  } else {
    const tk_node* counts = HOST(node, find)(setup->options, "samples");
    for (size_t i = 0; i < COUNT(splits); ++i)
      grids->counts[i] = HOST(node, as_int)(HOST(node, at)(counts, i));
  }
  if (work.status == TK_OK) {
    describe(grids, setup->description);
    *self = grids;
  } else {
    destroy_allocated(grids);
  }
  return finish(&work);
}

static void read_picture(Work* work, const Grids* grids, size_t split, int64_t index,
                         tk_record* sample) {
  if (*grids->folder != '\0') {
    char path[LONGEST_PATH];
    snprintf(path, sizeof path, "%s/%s", grids->folder, grids->files[split][index]);
    read_source(work, path, NULL, 0, sample);
    return;
  }
  char text[PIXELS];
  for (int64_t i = 0; i < PIXELS; ++i)
    text[i] = (char)('0' + (i * i / (index + 3) + i / SIDE + 3 * (int64_t)split) % 10);
  read_source(work, "formula.grid", text, sizeof text, sample);
}

static void add_objects(Work* work, int64_t count, tk_record* sample) {
  const float boxes[] = {0, 1, 2, 4, 3, 3, 7, 8};
  const float points[] = {1, 2, 1, 5, 5, 1};
  const float ones[] = {1, 1};
  const size_t bytes = (size_t)count * sizeof(float);
  put(work, sample, "boxes", make(work, TK_FLOAT32, LIST(int64_t, count, 4), 2, boxes, 4 * bytes),
      TK_ROLE_BOXES, TK_BATCH_RAGGED);
  put(work, sample, "keypoints",
      make(work, TK_FLOAT32, LIST(int64_t, count, 1, 3), 3, points, 3 * bytes), TK_ROLE_KEYPOINTS,
      TK_BATCH_RAGGED);
  put(work, sample, "present", make(work, TK_FLOAT32, &count, 1, ones, bytes), TK_ROLE_PER_OBJECT,
      TK_BATCH_PAD);
  put_plain(work, sample, "private", scalar(work, 0));
}

static tk_status get_sample(void* self, tk_context* context, const char* split, int64_t index,
                            tk_record* sample) {
  const Grids* grids = self;
  Work work = begin(context, "tk_dataset.get");
  if (HOST(context, cancelled)(context))
    keep(&work, HOST(context, fail)(context, TK_CANCELLED, "cancelled"));
  const size_t which = strcmp(split, "train") != 0;
  if (EXPECT(&work, HOST(record, size)(sample) == 0 && index >= 0 && index < grids->counts[which]))
    read_picture(&work, grids, which, index, sample);
  tk_tensor* bright = CALL(&work, "aten::gt.Scalar", TENSOR(get(&work, sample, "image")), INT(4));
  put(&work, sample, "mask", CALL(&work, "aten::to.dtype", TENSOR(bright), DTYPE(TK_UINT8)),
      TK_ROLE_MASK, TK_BATCH_STACK);
  add_objects(&work, 1 + index % 2, sample);
  return finish(&work);
}

static tk_status name_sample(void* self, tk_context* context, const char* split, int64_t index,
                             tk_node* name) {
  (void)self;
  Work work = begin(context, "tk_dataset.name");
  char text[LONGEST_NAME];
  snprintf(text, sizeof text, "%s_%d", split, (int)index);
  HOST(node, set_string)(name, text);
  return finish(&work);
}

static const tk_dataset functions = {.struct_size = sizeof(tk_dataset),
                                     .recognize = recognize,
                                     .get = get_sample,
                                     .name = name_sample};

const tk_component grid_dataset = {.struct_size = sizeof(tk_component),
                                   .kind = "dataset",
                                   .name = "frozen_grids",
                                   .functions = &functions,
                                   .create = create,
                                   .destroy = destroy_allocated};
