/* A metric scores predictions against the truth. */
#ifndef TOOLKIT_ABI_METRIC_H
#define TOOLKIT_ABI_METRIC_H

#include "toolkit/abi/base.h"

TK_BEGIN_DECLS

typedef struct tk_metric {
  size_t struct_size;

  /* Fills the empty `tally` with what the metric needs to remember of one sample. `truth` is the
   * sample as the dataset gave it, and `prediction` is in the same coordinates. The host keeps the
   * tallies, so it can gather them from several processes. [any-thread] */
  tk_status (*tally)(void* self, tk_context* context, const tk_record* truth,
                     const tk_record* prediction, tk_record* tally);

  /* Fills the map `results` from the tallies of all samples, in the dataset's order. Numbers at its
   * top level are the scores, with null for one that is undefined, unless a standard for that
   * metric says otherwise. The map "per_class" holds a map of scores for each class, the list
   * "lower_is_better" names such scores, and the string "note" is shown with them. Since 1.1,
   * the string "prefix" goes before the scores' names if other metrics are scored too. [serial] */
  tk_status (*summarize)(void* self, tk_context* context, const tk_record* const* tallies,
                         size_t count, tk_node* results);

  /* The same, from files made by any program. May be null. [serial] */
  tk_status (*score_files)(void* self, tk_context* context, const char* truth_path,
                           const char* predictions_path, tk_node* results);
} tk_metric;

TK_END_DECLS

#endif
