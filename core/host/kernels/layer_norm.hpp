#pragma once

#include "host/kernels/encoding.hpp"

namespace toolkit::kernels {

/// aten::layer_norm over one axis, without gradients.
struct LayerNorm {
  at::Tensor weight, bias;
  double epsilon;

  /// Normalises the channels of each pixel.
  void apply(const at::Tensor& input, const Encoded& output) const;
};

}  // namespace toolkit::kernels
