// oneDNN's C interface. Every LibTorch has its headers, but keeps the functions to itself, so its
// own library is opened, and only once a low precision is asked for.
#pragma once

#include <memory>
#include <vector>

#include <ATen/core/Tensor.h>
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

using Layout = Owned<dnnl_memory_desc>;
using Attributes = Owned<dnnl_primitive_attr>;
/// A kernel that has been chosen for a case, but not yet compiled.
using Choice = Owned<dnnl_primitive_desc>;
/// Under oneDNN's numbers, such as DNNL_ARG_SRC.
using Arguments = std::vector<std::pair<int, at::Tensor>>;

dnnl_engine_t engine();

Layout strided(at::IntArrayRef sizes, at::IntArrayRef strides, at::ScalarType type);
Layout channels_last(at::IntArrayRef sizes, at::ScalarType type);
/// Left to the kernel.
Layout any_layout(at::IntArrayRef sizes, at::ScalarType type);

/// With which a Primitive may run on several threads at once.
Attributes new_attributes();
/// False for the reference code that serves any case, slowly.
bool is_compiled(const Choice& choice);

class Primitive {
 public:
  explicit Primitive(Choice choice);

  const_dnnl_memory_desc_t layout(int argument) const;
  /// Each tensor's memory must have its argument's layout. Scales and zero points are vectors.
  void run(const Arguments& arguments) const;

 private:
  Choice choice_;
  Owned<dnnl_primitive> primitive_;
};

/// The tensor's numbers in that layout, as bytes.
at::Tensor reordered(const at::Tensor& tensor, const_dnnl_memory_desc_t layout);

}  // namespace toolkit::kernels::onednn
