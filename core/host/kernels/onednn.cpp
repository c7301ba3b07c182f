#include "host/kernels/onednn.hpp"

#include <dlfcn.h>

#include "host/base/error.hpp"

namespace toolkit::kernels::onednn {
namespace {

void* library() {
  static void* const handle = ::dlopen("libdnnl.so.3", RTLD_LAZY | RTLD_LOCAL);
  return handle;
}

}  // namespace

bool is_installed() { return library() != nullptr; }

void* symbol(const char* name) {
  void* const address = is_installed() ? ::dlsym(library(), name) : nullptr;
  if (address == nullptr) throw Failure("oneDNN 3 (libdnnl.so.3) is missing, or lacks {}", name);
  return address;
}

void check(dnnl_status_t status) {
  if (status == dnnl_out_of_memory) throw std::bad_alloc();
  if (status != dnnl_success)
    throw Failure("oneDNN failed with status {}; use --precision fp32", static_cast<int>(status));
}

}  // namespace toolkit::kernels::onednn
