/* libtoolkit: trained networks inside your own program. docs/embedding.md is the guide.
 *
 * The rules of toolkit/abi/base.h hold here too. Every function may be called on any thread, and at
 * the same time as any other, except that nothing may use an object while it is being freed. */
#ifndef TOOLKIT_EMBED_H
#define TOOLKIT_EMBED_H

#include "toolkit/abi/context.h"
#include "toolkit/abi/tensor.h"

#define TK_EMBED_API __attribute__((visibility("default")))

TK_BEGIN_DECLS

typedef struct tk_network tk_network;
typedef struct tk_prediction tk_prediction;

/* Start from zeros, and set struct_size and one of `checkpoint` and `plugin`. */
typedef struct tk_network_options {
  size_t struct_size;
  const char* checkpoint; /* a file, a folder, or hf:owner/name */
  const char* plugin;     /* one that carries weights, or with the setting "weights=FILE" */
  /* Each may be null, and otherwise ends with null. */
  const char* const* settings;    /* KEY=VALUE, as --set takes them */
  const char* const* plugin_path; /* folders to search first */
  /* Gets the notes and warnings, one at a time, until the network is closed. It must not call this
   * library. May be null. */
  void (*log)(void* log_data, tk_severity severity, const char* message);
  void* log_data;
  /* Since ABI 1.1. Each may be null or empty for "auto", and is otherwise as the commands' flag of
   * that name takes it. */
  const char* precision; /* "fp32", "bf16", "fp16" or "int8" */
  const char* device;    /* "cpu", "cuda" or "cuda:N" */
} tk_network_options;

/* An image [channels, height, width], in the order R, G, B or that of its bands; or a volume
 * [channels, z, y, x] of any type. An image is of uint8 or uint16, or, if the description has a
 * "pixel_range", of any type, with the values that its file would hold. It is only read, and only
 * during the call. Start from zeros. */
typedef struct tk_input {
  size_t struct_size;
  const void* data; /* the element whose indices are all 0 */
  const int64_t* shape;
  /* The bytes from an element to the next on each axis, which may be zero or negative. Null means
   * row-major. */
  const int64_t* strides;
  size_t rank;
  /* For a volume: 4 x 4, row-major, as the field of that name in docs/records.md. May be null. */
  const double* to_world;
  /* For poses: x0 y0 x1 y1 of each person. If null, the setting "detector.source" finds them, or
   * else the run's own detector. Without either, the whole picture is one person. */
  const float* boxes;
  size_t box_count;
  tk_dtype dtype;
  uint32_t reserved; /* 0 */
} tk_input;

/* One field of a prediction, row-major. It is borrowed for as long as the prediction lives. */
typedef struct tk_array {
  size_t struct_size;
  const char* name;
  const void* data;
  const int64_t* shape;
  size_t rank;
  tk_dtype dtype;
  uint32_t reserved; /* 0 */
} tk_array;

/* Why this thread's latest failed call failed. Borrowed until another fails on it. */
TK_EMBED_API const char* tk_last_error(void);

/* Makes an owned network. */
TK_EMBED_API tk_status tk_network_open(const tk_network_options* options, tk_network** network);
/* Accepts null. Predictions outlive their network. */
TK_EMBED_API void tk_network_close(tk_network* network);

/* The name of a class, from 0, or null after the last. Borrowed while the network lives. */
TK_EMBED_API const char* tk_network_class(const tk_network* network, size_t index);
/* The description of docs/records.md, as JSON. Borrowed while the network lives. */
TK_EMBED_API const char* tk_network_description(const tk_network* network);

/* Makes an owned prediction, in the coordinates of `input`. */
TK_EMBED_API tk_status tk_network_predict(const tk_network* network, const tk_input* input,
                                          tk_prediction** prediction);
/* Since ABI 1.1. Makes an owned prediction for each of `count` inputs, in their order, or on
 * failure none. The inputs may differ in size. Neighbours that the network takes at one size share
 * its passes, as many at a time as the setting "eval.batch_size" says. */
TK_EMBED_API tk_status tk_network_predict_batch(const tk_network* network,
                                                const tk_input* const* inputs, size_t count,
                                                tk_prediction** predictions);
/* Accepts null. */
TK_EMBED_API void tk_prediction_free(tk_prediction* prediction);

/* Fills `array`, whose struct_size the caller sets, or returns false after the last field. A wrong
 * size gives false too, and sets tk_last_error. */
TK_EMBED_API bool tk_prediction_at(const tk_prediction* prediction, size_t index, tk_array* array);

TK_END_DECLS

#endif
