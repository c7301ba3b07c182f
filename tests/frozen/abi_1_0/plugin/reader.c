/* Readers of text in which each 64 digits are a picture. Other characters are passed over. */
#include <stdio.h>

#include "frozen.h"

static void emit_pictures(Work* work, const char* path, const char* text, size_t length,
                          tk_sink* sink) {
  uint8_t digits[PIXELS];
  size_t count = 0;
  for (size_t i = 0; i < length && work->status == TK_OK; ++i) {
    if (text[i] < '0' || text[i] > '9') continue;
    digits[count++ % PIXELS] = (uint8_t)(text[i] - '0');
    tk_record* record = NULL;
    if (count % PIXELS != 0 || !keep(work, HOST(record, create)(work->context, NULL, &record)))
      continue;
    tk_tensor* image = make(work, TK_UINT8, LIST(int64_t, 1, SIDE, SIDE), 3, digits, PIXELS);
    put(work, record, "image", image, TK_ROLE_IMAGE, TK_BATCH_STACK);
    if (work->status == TK_OK) keep(work, HOST(record, emit)(work->context, sink, record));
    HOST(record, destroy)(record);
  }
  if (count == 0 || count % PIXELS != 0) refuse(work, path, "a picture has 64 digits");
}

static void emit_file(Work* work, const char* path, tk_sink* sink) {
  FILE* file = fopen(path, "r");
  if (file == NULL) {
    refuse(work, path, "it cannot be opened");
    return;
  }
  char text[16 * PIXELS];
  const size_t length = fread(text, 1, sizeof text, file);
  fclose(file);
  emit_pictures(work, path, text, length, sink);
}

static tk_status read_file(void* self, tk_context* context, const tk_source* source,
                           tk_sink* sink) {
  Work work = begin(context, "tk_reader.read");
  EXPECT(&work, self == NULL && source->struct_size >= sizeof(tk_source));
  if (source->bytes != NULL) {
    emit_pictures(&work, source->path, source->bytes, source->byte_count, sink);
  } else {
    emit_file(&work, source->path, sink);
  }
  return finish(&work);
}

/* A series is a folder, whose picture is in the file "first". */
static tk_status read_series(void* self, tk_context* context, const tk_source* source,
                             tk_sink* sink) {
  (void)self;
  Work work = begin(context, "tk_reader.read");
  char path[LONGEST_PATH];
  snprintf(path, sizeof path, "%s/first", source->path);
  emit_file(&work, path, sink);
  return finish(&work);
}

static const tk_reader files = {.struct_size = sizeof(tk_reader), .read = read_file};
static const tk_reader folders = {.struct_size = sizeof(tk_reader), .read = read_series};

const tk_component grid_reader = {.struct_size = sizeof(tk_component),
                                  .kind = "reader",
                                  .name = "frozen_grid",
                                  .functions = &files};
const tk_component film_reader = {.struct_size = sizeof(tk_component),
                                  .kind = "reader",
                                  .name = "frozen_film",
                                  .functions = &files};
const tk_component series_reader = {.struct_size = sizeof(tk_component),
                                    .kind = "reader",
                                    .name = "frozen_series",
                                    .functions = &folders};
