#include <algorithm>
#include <array>
#include <cstddef>

#include <ATen/ops/empty.h>
#include <sys/mman.h>

#include "host/ops/deferred.hpp"
#include "host/ops/observer.hpp"
#include "host/plugin/call.hpp"
#include "host/plugin/pass_watcher.hpp"
#include "host/plugin/tensors.hpp"

namespace toolkit {
namespace {

/// As a memset, unlike at::zeros, this need not first read the memory into the cache. A huge
/// block's pages are given back instead, so that they take no memory until they are written.
void zero_memory(std::byte* data, size_t bytes) {
  constexpr size_t kHugeBytes = size_t{512} << 20;
  constexpr size_t kPage = size_t{2} << 20;
  void* first_page = data;
  size_t rest = bytes;
  if (bytes >= kHugeBytes && std::align(kPage, kPage, first_page, rest) != nullptr &&
      ::madvise(first_page, rest - rest % kPage, MADV_DONTNEED) == 0) {
    std::fill_n(data, bytes - rest, std::byte{});
    std::fill_n(data + bytes - rest % kPage, rest % kPage, std::byte{});
    return;
  }
  std::fill_n(data, bytes, std::byte{});
}

constexpr std::array<std::pair<tk_dtype, at::ScalarType>, 11> kTypes{{
    {TK_BOOL, at::kBool},
    {TK_UINT8, at::kByte},
    {TK_INT8, at::kChar},
    {TK_UINT16, at::kUInt16},
    {TK_INT16, at::kShort},
    {TK_INT32, at::kInt},
    {TK_INT64, at::kLong},
    {TK_FLOAT16, at::kHalf},
    {TK_BFLOAT16, at::kBFloat16},
    {TK_FLOAT32, at::kFloat},
    {TK_FLOAT64, at::kDouble},
}};

using Reference = c10::intrusive_ptr<at::TensorImpl, at::UndefinedTensorImpl>;

at::TensorImpl* impl(tk_tensor* handle) { return reinterpret_cast<at::TensorImpl*>(handle); }
/// For telling a plugin a shape or a type, on which a recording then depends.
const at::TensorImpl& impl(const tk_tensor* handle) {
  const auto& tensor = *reinterpret_cast<const at::TensorImpl*>(handle);
  if (auto* observer = OperationObserver::active()) observer->note_use(tensor);
  return tensor;
}

}  // namespace

tk_tensor* to_handle(at::Tensor tensor) {
  if (!tensor.defined()) return nullptr;
  ++owned_handles().tensors;
  return reinterpret_cast<tk_tensor*>(tensor.unsafeReleaseTensorImpl());
}

at::Tensor from_handle(tk_tensor* handle) { return materialized(from_handle_as_is(handle)); }

at::Tensor from_handle_as_is(tk_tensor* handle) {
  if (handle == nullptr) throw Failure("a tensor is needed, but a null one was given");
  return at::Tensor(Reference::reclaim_copy(impl(handle)));
}

at::ScalarType to_scalar_type(tk_dtype dtype) {
  for (const auto& [ours, theirs] : kTypes) {
    if (ours == dtype) return theirs;
  }
  throw Failure("{} is not a tk_dtype", dtype);
}

tk_dtype to_dtype(at::ScalarType type) {
  for (const auto& [ours, theirs] : kTypes) {
    if (theirs == type) return ours;
  }
  return 0;
}

const tk_tensor_api kTensorApi{
    .struct_size = sizeof(tk_tensor_api),
    .create =
        [](tk_context* context, tk_dtype dtype, const int64_t* shape, size_t rank,
           tk_tensor** tensor, void** data) {
          return guarded(context, [&] {
            at::Tensor made = at::empty(at::IntArrayRef(shape, rank), to_scalar_type(dtype));
            *data = made.mutable_data_ptr();
            zero_memory(static_cast<std::byte*>(*data), made.nbytes());
            *tensor = to_handle(std::move(made));
          });
        },
    .map =
        [](tk_context* context, tk_tensor* tensor, tk_dtype dtype, tk_tensor** mapped,
           const void** data) {
          return guarded(context, [&] {
            if (auto* observer = OperationObserver::active())
              observer->note_read(from_handle(tensor));
            if (!from_handle_as_is(tensor).is_cpu())
              note_obstacle(Call::of(context), "reads a value from the device");
            at::Tensor plain =
                from_handle(tensor).detach().to(at::kCPU, to_scalar_type(dtype)).contiguous();
            *data = plain.const_data_ptr();
            *mapped = to_handle(std::move(plain));
          });
        },
    .retain =
        [](tk_tensor* tensor) {
          if (tensor != nullptr) to_handle(from_handle_as_is(tensor));
        },
    .release =
        [](tk_tensor* tensor) {
          if (tensor == nullptr) return;
          --owned_handles().tensors;
          Reference::reclaim(impl(tensor)).reset();
        },
    .dtype = [](const tk_tensor* tensor) { return to_dtype(impl(tensor).dtype().toScalarType()); },
    .rank = [](const tk_tensor* tensor) { return impl(tensor).sizes().size(); },
    .shape = [](const tk_tensor* tensor) { return impl(tensor).sizes().data(); },
};

}  // namespace toolkit
