// The operations that the host's own kernels can do together, read from their checked arguments.
#pragma once

#include <optional>
#include <string_view>

#include <ATen/core/stack.h>

#include "host/kernels/convolution.hpp"
#include "host/kernels/layer_norm.hpp"
#include "host/kernels/normalization.hpp"

namespace toolkit {

kernels::Convolution convolution_of(const torch::jit::Stack& arguments);
/// Nothing if the kernels do not serve it for an input of those sizes.
std::optional<kernels::Convolution> linear_of(at::IntArrayRef input,
                                              const torch::jit::Stack& arguments);
kernels::BatchNorm batch_norm_of(const torch::jit::Stack& arguments);
/// An aten::group_norm of an input of those sizes, if it has a group for each channel.
std::optional<kernels::BatchNorm> instance_norm_of(at::IntArrayRef input,
                                                   const torch::jit::Stack& arguments);
/// An aten::layer_norm of an input of those sizes, if it is over the last axis and has weights.
std::optional<kernels::LayerNorm> layer_norm_of(at::IntArrayRef input,
                                                const torch::jit::Stack& arguments);

bool is_activation(std::string_view operation);
/// Nothing if it is no activation, or one that the kernels cannot go back through.
std::optional<kernels::Activation> activation_of(std::string_view operation,
                                                 const torch::jit::Stack& arguments);

/// Of aten::gelu.
bool is_exact_gelu(const torch::jit::Stack& arguments);

/// These two run the host's own kernels for aten::gelu and aten::scaled_dot_product_attention. The
/// result is undefined if the kernel does not serve.
at::Tensor own_gelu(const torch::jit::Stack& arguments);
at::Tensor own_attention(const torch::jit::Stack& arguments,
                         kernels::Arithmetic arithmetic = kernels::Arithmetic::kFloat32);

}  // namespace toolkit
