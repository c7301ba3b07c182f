#include "host/ops/deferred.hpp"

#include <ATen/core/grad_mode.h>

#include "host/ops/deferred_image.hpp"

namespace toolkit {
namespace {

/// Like the call that made it, it belongs to one thread at a time.
struct Deferred : at::TensorImpl {
  explicit Deferred(kernels::PendingNorm pending)
      : at::TensorImpl(c10::DispatchKeySet(c10::DispatchKey::CPU), pending.input.dtype(), at::kCPU),
        norm(std::move(pending)) {
    set_sizes_contiguous(norm.input.sizes());
  }

  /// Called when only weak references are left.
  void release_resources() override {
    at::TensorImpl::release_resources();
    norm = {};
    result.reset();
  }

  kernels::PendingNorm norm;
  bool with_gradients = at::GradMode::is_enabled();
  at::Tensor result;
};

struct Lazy : at::TensorImpl {
  Lazy(at::IntArrayRef sizes, std::function<at::Tensor()> function)
      : at::TensorImpl(c10::DispatchKeySet(c10::DispatchKey::CPU), caffe2::TypeMeta::Make<float>(),
                       at::kCPU),
        compute(std::move(function)) {
    set_sizes_contiguous(sizes);
  }

  std::function<at::Tensor()> compute;
  at::Tensor result;
};

using WeakTensor = c10::weak_intrusive_ptr<at::TensorImpl, at::UndefinedTensorImpl>;

template <class Kind = Deferred>
Kind* as_deferred(const at::Tensor& tensor) {
  return tensor.has_storage() ? nullptr : dynamic_cast<Kind*>(tensor.unsafeGetTensorImpl());
}

std::vector<WeakTensor>& made_on_this_thread() {
  thread_local std::vector<WeakTensor> made;
  return made;
}

}  // namespace

at::Tensor defer(kernels::PendingNorm norm) {
  at::Tensor tensor = at::detail::make_tensor<Deferred>(std::move(norm));
  made_on_this_thread().emplace_back(tensor.getIntrusivePtr());
  return tensor;
}

at::Tensor defer(at::IntArrayRef sizes, std::function<at::Tensor()> compute) {
  return at::detail::make_tensor<Lazy>(sizes, std::move(compute));
}

const kernels::PendingNorm* pending_norm(const at::Tensor& tensor) {
  const Deferred* deferred = as_deferred(tensor);
  return deferred == nullptr || deferred->result.defined() ? nullptr : &deferred->norm;
}

at::Tensor materialized(at::Tensor tensor) {
  if (is_deferred_image(tensor)) return decoded(tensor);
  if (Lazy* lazy = as_deferred<Lazy>(tensor))
    return lazy->result.defined() ? lazy->result : lazy->result = lazy->compute();
  Deferred* deferred = as_deferred(tensor);
  if (deferred == nullptr) return tensor;
  if (!deferred->result.defined()) {
    const at::AutoGradMode mode(deferred->with_gradients);
    deferred->result = kernels::finish_batch_norm(std::exchange(deferred->norm, {}), {});
  }
  return deferred->result;
}

void materialize_deferred() {
  for (const WeakTensor& made : std::exchange(made_on_this_thread(), {})) {
    if (auto held = made.lock()) materialized(at::Tensor(std::move(held)));
  }
}

}  // namespace toolkit
