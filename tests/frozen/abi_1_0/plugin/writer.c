/* Writes each field of a prediction as a line of its name and its numbers, and at the end the
 * number of samples. */
#include <stdio.h>
#include <string.h>

#include "frozen.h"

typedef struct Writer {
  char folder[LONGEST_PATH / 2];
  char suffix[16];
  int samples;
} Writer;

static tk_status create(tk_context* context, const tk_setup* setup, void** self) {
  Work work = begin(context, "tk_component.create");
  const char* suffix = HOST(node, as_string)(HOST(node, find)(setup->options, "suffix"));
  Writer* writer = allocate(&work, sizeof(Writer));
  if (writer == NULL) return finish(&work);
  snprintf(writer->folder, sizeof writer->folder, "%s", setup->path);
  snprintf(writer->suffix, sizeof writer->suffix, "%s", suffix != NULL ? suffix : "");
  *self = writer;
  return finish(&work);
}

/* Standard C cannot make folders, so a stem's slashes become underscores. */
static FILE* open_for(Work* work, const Writer* writer, const char* stem) {
  char path[LONGEST_PATH];
  snprintf(path, sizeof path, "%s/%s%s", writer->folder, stem, writer->suffix);
  for (char* slash = path + strlen(writer->folder) + 1; (slash = strchr(slash, '/')) != NULL;)
    *slash = '_';
  FILE* file = fopen(path, "w");
  if (file == NULL) refuse(work, path, "it cannot be written");
  return file;
}

static tk_status write_sample(void* self, tk_context* context, const tk_record* source,
                              const tk_record* prediction) {
  Writer* writer = self;
  Work work = begin(context, "tk_writer.write");
  const char* stem = HOST(record, text)(source, "stem");
  FILE* file = EXPECT(&work, stem != NULL) ? open_for(&work, writer, stem) : NULL;
  if (file == NULL) return finish(&work);
  tk_field field = {.struct_size = sizeof(tk_field)};
  for (size_t i = 0; HOST(record, at)(prediction, i, &field); ++i) {
    const double* values = values_of(&work, field.tensor);
    const int64_t count = values != NULL ? element_count(field.tensor) : 0;
    fputs(field.name, file);
    for (int64_t k = 0; k < count; ++k) fprintf(file, " %.5g", values[k]);
    fputc('\n', file);
  }
  fclose(file);
  ++writer->samples;
  return finish(&work);
}

static tk_status write_count(void* self, tk_context* context) {
  const Writer* writer = self;
  Work work = begin(context, "tk_writer.finish");
  FILE* file = open_for(&work, writer, "count");
  if (file == NULL) return finish(&work);
  fprintf(file, "%d samples\n", writer->samples);
  fclose(file);
  return finish(&work);
}

static const tk_writer functions = {
    .struct_size = sizeof(tk_writer), .write = write_sample, .finish = write_count};

const tk_component text_writer = {.struct_size = sizeof(tk_component),
                                  .kind = "writer",
                                  .name = "frozen_text",
                                  .functions = &functions,
                                  .create = create,
                                  .destroy = destroy_allocated};
