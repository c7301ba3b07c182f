#include "host/kernels/rmsprop.hpp"

#include <ATen/record_function.h>

#include "host/kernels/layout.hpp"
#include "host/kernels/work.hpp"

namespace toolkit::kernels {

bool rmsprop_step(const RmsProp& rule, const at::Tensor& value, const at::Tensor& gradient,
                  const at::Tensor& square) {
  constexpr int64_t kTaskNumbers = 1 << 16;
  const auto lies_alike = [&](const at::Tensor& tensor) {
    return is_plain_float(tensor) && tensor.is_non_overlapping_and_dense() &&
           tensor.sizes() == value.sizes() && tensor.strides() == value.strides();
  };
  if (!lies_alike(value) || !lies_alike(gradient) || !lies_alike(square)) return false;
  RECORD_FUNCTION("toolkit::rmsprop", {});
  for_each_task(divide_up(value.numel(), kTaskNumbers), [&](int64_t task) {
    const int64_t first = task * kTaskNumbers;
    simd().rmsprop(rule, value.data_ptr<float>() + first, gradient.const_data_ptr<float>() + first,
                   square.data_ptr<float>() + first, std::min(kTaskNumbers, value.numel() - first));
  });
  value.unsafeGetTensorImpl()->bump_version();
  return true;
}

}  // namespace toolkit::kernels
