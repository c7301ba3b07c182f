#include "host/ops/deferred.hpp"

#include <ATen/core/grad_mode.h>

namespace toolkit {
namespace {

/// Like the call that made it, it belongs to one thread at a time.
struct Deferred : at::TensorImpl {
  explicit Deferred(kernels::PendingNorm pending)
      : at::TensorImpl(c10::DispatchKeySet(c10::DispatchKey::CPU), pending.input.dtype(), at::kCPU),
        norm(std::move(pending)) {
    set_sizes_contiguous(norm.input.sizes());
  }

  kernels::PendingNorm norm;
  bool with_gradients = at::GradMode::is_enabled();
  at::Tensor result;
};

Deferred* as_deferred(const at::Tensor& tensor) {
  return tensor.has_storage() ? nullptr : dynamic_cast<Deferred*>(tensor.unsafeGetTensorImpl());
}

}  // namespace

at::Tensor defer(kernels::PendingNorm norm) {
  return at::detail::make_tensor<Deferred>(std::move(norm));
}

const kernels::PendingNorm* pending_norm(const at::Tensor& tensor) {
  const Deferred* deferred = as_deferred(tensor);
  return deferred == nullptr || deferred->result.defined() ? nullptr : &deferred->norm;
}

at::Tensor settled(at::Tensor tensor) {
  Deferred* deferred = as_deferred(tensor);
  if (deferred == nullptr) return tensor;
  if (!deferred->result.defined()) {
    const at::AutoGradMode mode(deferred->with_gradients);
    deferred->result = kernels::finish_batch_norm(std::exchange(deferred->norm, {}), {});
  }
  return deferred->result;
}

}  // namespace toolkit
