// The host's own toolkit::deformable_attention, which core/abi/operations.txt describes.
#pragma once

#include <ATen/core/Tensor.h>

namespace toolkit::kernels {

/// With gradients. The tensors are plain floats, and their shapes have been checked.
at::Tensor attend_deformably(const at::Tensor& value, const at::Tensor& locations,
                             const at::Tensor& weights, at::IntArrayRef sizes,
                             at::IntArrayRef points);

}  // namespace toolkit::kernels
