// The host's own aten::scaled_dot_product_attention, without a mask or dropout.
#pragma once

#include <ATen/core/Tensor.h>

#include "host/kernels/arithmetic.hpp"

namespace toolkit::kernels {

/// For a query [B, H, N, C], a key [B, H, M, C] and a value [B, H, M, D], with gradients. The
/// result lies in memory as [B, N, H, D]. Undefined if the kernels do not serve this case.
/// With any arithmetic but float32 it has no gradients, and multiplies in bfloat16 where it can.
at::Tensor attend(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
                  Arithmetic arithmetic = Arithmetic::kFloat32);

}  // namespace toolkit::kernels
