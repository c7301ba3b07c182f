/* Version, status codes and the handles that the other headers share.
 *
 * Rules that hold throughout the ABI:
 *  - Strings are UTF-8 and end in a zero byte.
 *  - A pointer is borrowed for the length of the call, and not null, unless its comment says
 *    otherwise. An "owned" one must be given back through the table that made it.
 *  - A struct that starts with `struct_size` grows only at its end, and is passed only by pointer.
 *    Whoever fills it sets that member to sizeof the struct. A member that lies beyond it counts
 *    as zero. Such a struct never ends in padding, which would hide a new member.
 *  - No exception or longjmp crosses. A call that fails leaves its outputs untouched.
 *  - [any-thread]: may run on several threads at once. [serial]: never runs at the same time as
 *    another call on the same object, though the thread may differ from call to call.
 */
#ifndef TOOLKIT_ABI_BASE_H
#define TOOLKIT_ABI_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define TK_BEGIN_DECLS extern "C" {
#define TK_END_DECLS }
#else
#define TK_BEGIN_DECLS
#define TK_END_DECLS
#endif

/* A host loads a plugin of its own major version whose manifest needs no newer minor version than
 * its own. Newer headers can therefore build a plugin for older hosts. */
#define TK_ABI_MAJOR 1
#define TK_ABI_MINOR 1

TK_BEGIN_DECLS

/* Anything but TK_OK comes with a message in the context's error slot. */
typedef int32_t tk_status;
enum {
  TK_OK = 0,
  TK_FAILED = 1,    /* a fault of the code or the machine */
  TK_BAD_INPUT = 2, /* the user can mend it: name the file, the place and the remedy */
  TK_CANCELLED = 3
};

typedef struct tk_context tk_context;
typedef struct tk_host tk_host;
typedef struct tk_node tk_node;
typedef struct tk_record tk_record;
typedef struct tk_sink tk_sink;
typedef struct tk_tensor tk_tensor;

TK_END_DECLS

#endif
