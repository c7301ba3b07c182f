// oneDNN's C interface. Every LibTorch has its headers, but keeps the functions to itself, so its
// own library is opened, and only once a low precision is asked for.
#pragma once

#include <memory>

#include <oneapi/dnnl/dnnl.h>

namespace toolkit::kernels::onednn {

/// Whether the library is installed, beside LibTorch or in the system.
bool is_installed();
void* symbol(const char* name);

// NOLINTNEXTLINE(bugprone-macro-parentheses): a name, and not an expression.
#define TK_DNNL(name) \
  (*::toolkit::kernels::onednn::function<decltype(dnnl_##name)>("dnnl_" #name, [] {}))

/// The second argument gives each use a cache of its own.
template <class Function, class Use>
Function* function(const char* name, Use /*use*/) {
  static auto* const found = reinterpret_cast<Function*>(symbol(name));
  return found;
}

/// Throws unless it is success; std::bad_alloc if memory ran out.
void check(dnnl_status_t status);

template <class Object>
using Owned = std::unique_ptr<Object, dnnl_status_t (*)(Object*)>;

/// Calls `create(&object, arguments...)`.
template <class Object, class... Parameters, class... Arguments>
Owned<Object> make(dnnl_status_t (&create)(Object**, Parameters...),
                   dnnl_status_t (&destroy)(Object*), Arguments... arguments) {
  Object* object = nullptr;
  check(create(&object, arguments...));
  return {object, destroy};
}

}  // namespace toolkit::kernels::onednn
