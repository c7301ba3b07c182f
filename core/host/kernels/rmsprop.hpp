#pragma once

#include <ATen/core/Tensor.h>

#include "host/kernels/simd/simd.hpp"

namespace toolkit::kernels {

/// One step for one parameter. False, with nothing done, if the kernels do not serve this case.
bool rmsprop_step(const RmsProp& rule, const at::Tensor& value, const at::Tensor& gradient,
                  const at::Tensor& square);

}  // namespace toolkit::kernels
