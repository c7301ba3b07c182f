#pragma once

#include <ATen/core/Tensor.h>

namespace toolkit::kernels {

/// The exact aten::gelu, with gradients. Undefined if the kernels do not serve this case.
at::Tensor apply_gelu(const at::Tensor& input);

}  // namespace toolkit::kernels
