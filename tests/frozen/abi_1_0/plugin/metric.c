/* The share of pixels that are right. */
#include <string.h>

#include "frozen.h"

static double share_equal(Work* work, tk_tensor* a, tk_tensor* b) {
  tk_tensor* equal = as_float32(work, CALL(work, "aten::eq.Tensor", TENSOR(a), TENSOR(b)));
  return value_at(work, CALL(work, "aten::mean.dim", TENSOR(equal), NONE), 0);
}

static tk_status tally(void* self, tk_context* context, const tk_record* truth,
                       const tk_record* prediction, tk_record* result) {
  (void)self;
  Work work = begin(context, "tk_metric.tally");
  const double right =
      share_equal(&work, get(&work, truth, "mask"), get(&work, prediction, "mask"));
  put_plain(&work, result, "right", scalar(&work, right));
  return finish(&work);
}

static double share_of(Work* work, const tk_record* result) {
  const double right = value_at(work, get(work, result, "right"), 0);
  finish(work);
  return right;
}

static void set_text(tk_node* map, const char* key, const char* text) {
  HOST(node, set_string)(HOST(node, child)(map, key), text);
}

static tk_node* add_to(tk_node* map, const char* list) {
  return HOST(node, append)(HOST(node, child)(map, list));
}

static tk_status give_scores(Work* work, double right, tk_node* results) {
  if (work->status != TK_OK) return finish(work);
  HOST(node, set_float)(HOST(node, child)(results, "right"), right);
  HOST(node, set_float)(HOST(node, child)(results, "wrong"), 1 - right);
  HOST(node, reset)(HOST(node, child)(results, "undefined"), TK_NODE_NULL);
  tk_node* bright = HOST(node, child)(HOST(node, child)(results, "per_class"), "bright");
  HOST(node, set_float)(HOST(node, child)(bright, "right"), right);
  HOST(node, set_string)(add_to(results, "lower_is_better"), "wrong");
  return finish(work);
}

static tk_status summarize(void* self, tk_context* context, const tk_record* const* tallies,
                           size_t count, tk_node* results) {
  (void)self;
  Work work = begin(context, "tk_metric.summarize");
  double right = 0;
  for (size_t i = 0; i < count; ++i) right += share_of(&work, tallies[i]) / (double)count;
  return give_scores(&work, right, results);
}

static tk_tensor* picture_at(Work* work, const char* path) {
  tk_record* record = NULL;
  if (work->status == TK_OK) keep(work, HOST(record, create)(work->context, NULL, &record));
  read_source(work, path, NULL, 0, record);
  tk_tensor* image = get(work, record, "image");
  HOST(record, destroy)(record);
  return image;
}

static tk_status score_files(void* self, tk_context* context, const char* truth_path,
                             const char* predictions_path, tk_node* results) {
  (void)self;
  Work work = begin(context, "tk_metric.score_files");
  tk_tensor* truth = picture_at(&work, truth_path);
  return give_scores(&work, share_equal(&work, truth, picture_at(&work, predictions_path)),
                     results);
}

static tk_status score_sample(void* self, tk_context* context, const tk_record* result,
                              tk_node* results) {
  (void)self;
  Work work = begin(context, "tk_review.score_sample");
  return give_scores(&work, share_of(&work, result), results);
}

static tk_status review(void* self, tk_context* context, const tk_record* const* tallies,
                        size_t count, tk_node* findings) {
  (void)self;
  Work work = begin(context, "tk_review.review");
  HOST(node, set_string)(add_to(findings, "notes"), "A frozen note.");

  tk_node* chart = add_to(findings, "charts");
  set_text(chart, "title", "A frozen chart");
  set_text(chart, "x", "sample");
  set_text(chart, "y", "share");
  HOST(node, set_int)(HOST(node, child)(chart, "shown"), 1);
  for (size_t i = 0; i < count; ++i) {
    tk_node* point = add_to(HOST(node, child)(chart, "lines"), "right");
    HOST(node, set_int)(HOST(node, append)(point), (int64_t)i);
    HOST(node, set_float)(HOST(node, append)(point), share_of(&work, tallies[i]));
  }

  tk_node* table = add_to(findings, "tables");
  set_text(table, "title", "A frozen table");
  set_text(table, "note", "Its note.");
  HOST(node, set_bool)(HOST(node, child)(table, "shaded"), true);
  HOST(node, set_string)(add_to(table, "columns"), "class");
  HOST(node, set_string)(add_to(table, "columns"), "samples");
  tk_node* row = add_to(table, "rows");
  HOST(node, set_string)(HOST(node, append)(row), "bright");
  HOST(node, set_int)(HOST(node, append)(row), (int64_t)count);
  return finish(&work);
}

static const void* extension(const char* id) {
  static const tk_review table = {
      .struct_size = sizeof(tk_review), .score_sample = score_sample, .review = review};
  return strcmp(id, TK_REVIEW_EXTENSION) == 0 ? &table : NULL;
}

static const tk_metric functions = {.struct_size = sizeof(tk_metric),
                                    .tally = tally,
                                    .summarize = summarize,
                                    .score_files = score_files};

const tk_component accuracy_metric = {.struct_size = sizeof(tk_component),
                                      .kind = "metric",
                                      .name = "frozen_accuracy",
                                      .functions = &functions,
                                      .extension = extension};
