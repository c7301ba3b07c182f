#include "host/kernels/gelu.hpp"

#include <ATen/record_function.h>
#include <torch/csrc/autograd/custom_function.h>

#include "host/kernels/layout.hpp"
#include "host/kernels/work.hpp"

namespace toolkit::kernels {
namespace {

/// A tensor like `input`, which `fill(first, count, to)` writes in stretches.
template <class Fill>
at::Tensor filled_in_stretches(const at::Tensor& input, const Fill& fill) {
  constexpr int64_t kStretch = 1 << 15;
  at::Tensor result = input.new_empty(input.sizes());
  auto* const to = result.mutable_data_ptr<float>();
  for_each_task(divide_up(input.numel(), kStretch), [&](int64_t task) {
    const int64_t first = task * kStretch;
    fill(first, std::min(kStretch, input.numel() - first), to + first);
  });
  return result;
}

struct GeluFunction : torch::autograd::Function<GeluFunction> {
  using Context = torch::autograd::AutogradContext;
  using Tensors = torch::autograd::variable_list;

  static at::Tensor forward(Context* context, const at::Tensor& input) {
    RECORD_FUNCTION("toolkit::gelu", {});
    context->save_for_backward({input});
    return filled_in_stretches(input, [&](int64_t first, int64_t count, float* to) {
      simd().gelu(input.const_data_ptr<float>() + first, to, count);
    });
  }

  static Tensors backward(Context* context, const Tensors& gradients) {
    RECORD_FUNCTION("toolkit::gelu_gradient", {});
    const at::Tensor input = context->get_saved_variables()[0];
    const at::Tensor gradient = gradients[0].contiguous();
    return {filled_in_stretches(input, [&](int64_t first, int64_t count, float* to) {
      simd().gelu_back(input.const_data_ptr<float>() + first,
                       gradient.const_data_ptr<float>() + first, to, count);
    })};
  }
};

}  // namespace

at::Tensor apply_gelu(const at::Tensor& input) {
  return is_plain_float(input) && input.is_contiguous() ? GeluFunction::apply(input) : at::Tensor();
}

}  // namespace toolkit::kernels
