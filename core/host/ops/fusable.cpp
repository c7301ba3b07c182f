#include "host/ops/fusable.hpp"

#include <c10/util/accumulate.h>

#include "host/kernels/attention.hpp"
#include "host/kernels/gelu.hpp"
#include "host/kernels/layout.hpp"

namespace toolkit {
namespace {

at::Tensor tensor_or_undefined(const c10::IValue& value) {
  return value.isTensor() ? value.toTensor() : at::Tensor();
}

}  // namespace

kernels::Convolution convolution_of(const torch::jit::Stack& arguments) {
  return {.weight = tensor_or_undefined(arguments[1]),
          .bias = tensor_or_undefined(arguments[2]),
          .stride = arguments[3].toIntVector(),
          .padding = arguments[4].toIntVector(),
          .dilation = arguments[5].toIntVector(),
          .transposed = arguments[6].toBool(),
          .output_padding = arguments[7].toIntVector(),
          .groups = arguments[8].toInt()};
}

std::optional<kernels::Convolution> linear_of(at::IntArrayRef input,
                                              const torch::jit::Stack& arguments) {
  return kernels::linear_as_convolution(input, tensor_or_undefined(arguments[1]),
                                        tensor_or_undefined(arguments[2]));
}

kernels::BatchNorm batch_norm_of(const torch::jit::Stack& arguments) {
  return {.weight = tensor_or_undefined(arguments[1]),
          .bias = tensor_or_undefined(arguments[2]),
          .running_mean = tensor_or_undefined(arguments[3]),
          .running_variance = tensor_or_undefined(arguments[4]),
          .training = arguments[5].toBool(),
          .momentum = arguments[6].toDouble(),
          .epsilon = arguments[7].toDouble()};
}

std::optional<kernels::BatchNorm> instance_norm_of(at::IntArrayRef input,
                                                   const torch::jit::Stack& arguments) {
  if (input.size() < 2 || arguments[1].toInt() != input[1] ||
      c10::multiply_integers(input) == input[1]) {
    return std::nullopt;
  }
  return kernels::BatchNorm{.weight = tensor_or_undefined(arguments[2]),
                            .bias = tensor_or_undefined(arguments[3]),
                            .running_mean = {},
                            .running_variance = {},
                            .training = true,
                            .momentum = 0,
                            .epsilon = arguments[4].toDouble(),
                            .per_sample = true};
}

std::optional<kernels::LayerNorm> layer_norm_of(at::IntArrayRef input,
                                                const torch::jit::Stack& arguments) {
  kernels::LayerNorm norm{tensor_or_undefined(arguments[2]), tensor_or_undefined(arguments[3]),
                          arguments[4].toDouble()};
  const auto fits = [&](const at::Tensor& tensor) {
    return kernels::is_plain_float(tensor) && tensor.is_contiguous() &&
           tensor.sizes() == at::IntArrayRef(input.back());
  };
  if (c10::multiply_integers(input) == 0 || input.empty() || !fits(norm.weight) || !fits(norm.bias))
    return std::nullopt;
  return norm;
}

bool is_activation(std::string_view operation) {
  return operation == "aten::relu" || operation == "aten::hardtanh" ||
         operation == "aten::leaky_relu" || operation == "aten::silu";
}

std::optional<kernels::Activation> activation_of(std::string_view operation,
                                                 const torch::jit::Stack& arguments) {
  if (!is_activation(operation)) return std::nullopt;
  if (operation == "aten::silu") return kernels::Activation{.silu = true};
  kernels::Activation activation{.low = 0};
  if (operation == "aten::hardtanh") {
    activation.low = arguments[1].toScalar().toFloat();
    activation.high = arguments[2].toScalar().toFloat();
  } else if (operation == "aten::leaky_relu") {
    activation.slope = arguments[1].toScalar().toFloat();
  }
  const bool served = activation.low < activation.high && activation.slope >= 0;
  return served ? std::optional(activation) : std::nullopt;
}

bool is_exact_gelu(const torch::jit::Stack& arguments) {
  return arguments[1].toStringView() == "none";
}

at::Tensor own_gelu(const torch::jit::Stack& arguments) {
  return is_exact_gelu(arguments) ? kernels::apply_gelu(arguments[0].toTensor()) : at::Tensor();
}

at::Tensor own_attention(const torch::jit::Stack& arguments, kernels::Arithmetic arithmetic) {
  const bool is_plain = !tensor_or_undefined(arguments[3]).defined() &&
                        arguments[4].toDouble() == 0 && !arguments[5].toBool() &&
                        arguments[6].isNone();
  if (!is_plain) return {};
  return kernels::attend(arguments[0].toTensor(), arguments[1].toTensor(), arguments[2].toTensor(),
                         arithmetic);
}

}  // namespace toolkit
