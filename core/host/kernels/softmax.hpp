#pragma once

#include <ATen/core/Tensor.h>

namespace toolkit::kernels {

/// Over the last axis, without gradients. Undefined if the kernels do not serve this case.
at::Tensor softmax_of_rows(const at::Tensor& input);

}  // namespace toolkit::kernels
