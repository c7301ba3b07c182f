/* Trees of plain values, as in JSON: options, descriptions and metric results. */
#ifndef TOOLKIT_ABI_NODE_H
#define TOOLKIT_ABI_NODE_H

#include "toolkit/abi/base.h"

TK_BEGIN_DECLS

typedef int32_t tk_node_kind;
enum {
  TK_NODE_NULL = 0,
  TK_NODE_BOOL = 1,
  TK_NODE_INT = 2,
  TK_NODE_FLOAT = 3,
  TK_NODE_STRING = 4,
  TK_NODE_LIST = 5,
  TK_NODE_MAP = 6
};

/* The host owns every node. A child, or a string, is borrowed until one of its ancestors changes.
 * Reading is [any-thread] and takes a null pointer as a null node, so look-ups can be chained.
 * Changing a tree is [serial]. */
typedef struct tk_node_api {
  size_t struct_size;

  tk_node_kind (*kind)(const tk_node* node);
  /* Children of a list or map, in the order in which they were added; 0 for other kinds. */
  size_t (*size)(const tk_node* node);
  /* Each returns null if there is no such child. */
  const tk_node* (*at)(const tk_node* node, size_t index);
  const char* (*key_at)(const tk_node* map, size_t index);
  const tk_node* (*find)(const tk_node* map, const char* key);

  /* Each returns zero or null for another kind, except that an integer also reads as a float. */
  bool (*as_bool)(const tk_node* node);
  int64_t (*as_int)(const tk_node* node);
  double (*as_float)(const tk_node* node);
  const char* (*as_string)(const tk_node* node);

  /* The child `key`, added as a null node if absent. A node that is not a map becomes an empty one.
   */
  tk_node* (*child)(tk_node* map, const char* key);
  /* A new null node at the end. A node that is not a list becomes an empty one. */
  tk_node* (*append)(tk_node* list);

  /* Makes the node the empty, or zero, value of `kind`. */
  void (*reset)(tk_node* node, tk_node_kind kind);
  void (*set_bool)(tk_node* node, bool value);
  void (*set_int)(tk_node* node, int64_t value);
  void (*set_float)(tk_node* node, double value);
  void (*set_string)(tk_node* node, const char* value);
} tk_node_api;

TK_END_DECLS

#endif
