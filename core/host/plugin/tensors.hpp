// A tk_tensor is LibTorch's own reference-counted TensorImpl, so crossing the ABI allocates
// nothing.
#pragma once

#include <ATen/core/Tensor.h>

#include "toolkit/abi/tensor.h"

namespace toolkit {

/// Valid while `tensor` lives.
inline tk_tensor* borrow_handle(const at::Tensor& tensor) {
  return reinterpret_cast<tk_tensor*>(tensor.unsafeGetTensorImpl());
}

/// An owned handle; null for an undefined tensor.
tk_tensor* to_handle(at::Tensor tensor);

/// A new reference to the tensor behind a handle. Throws for null.
at::Tensor from_handle(tk_tensor* handle);
/// The same, but a deferred tensor is not computed.
at::Tensor from_handle_as_is(tk_tensor* handle);

at::ScalarType to_scalar_type(tk_dtype dtype);
/// 0 for a type that tk_dtype does not name.
tk_dtype to_dtype(at::ScalarType type);

}  // namespace toolkit
