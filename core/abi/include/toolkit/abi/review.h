/* A metric's optional ability: to add to a report. Without it, the host scores each sample by
 * summarising its tally alone. */
#ifndef TOOLKIT_ABI_REVIEW_H
#define TOOLKIT_ABI_REVIEW_H

#include "toolkit/abi/base.h"

/* What the component's tk_component.extension is asked for. */
#define TK_REVIEW_EXTENSION "toolkit.review/1"

TK_BEGIN_DECLS

typedef struct tk_review {
  size_t struct_size;

  /* Fills the map `results` as tk_metric.summarize does, for one sample. Samples are ranked by the
   * score that chooses the best checkpoint if that is among these, and else by the first. May be
   * null. [serial] */
  tk_status (*score_sample)(void* self, tk_context* context, const tk_record* tally,
                            tk_node* results);

  /* Fills the map `findings` with any of these lists. All text is shown as it is.
   *
   * - "notes": sentences.
   * - "charts": {title, x, y, lines: {NAME: [[x, y], ...]}}, where x and y name the axes, and
   *   optionally "shown", how many of the lines are visible at first.
   * - "tables": {title, columns: [NAME, ...], rows: [[NAME, value, ...], ...]}, and optionally a
   *   "note", and "shaded": true for a matrix of counts.
   * - "doubts": labels that are likely to be wrong or missing, the likeliest first, as {sample,
   *   text, box}. `sample` counts the tallies from 0, and `box` is x0 y0 x1 y1 in its pixels.
   *
   * The number "score_threshold" is the one that suits these weights best. It is stored with them,
   * and prediction takes it unless the user gives another.
   *
   * May be null. [serial] */
  tk_status (*review)(void* self, tk_context* context, const tk_record* const* tallies,
                      size_t count, tk_node* findings);
} tk_review;

TK_END_DECLS

#endif
