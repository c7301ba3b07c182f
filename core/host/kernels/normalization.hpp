// The host's own batch norm and instance norm, which take in the sum and the activation that
// follow.
#pragma once

#include <functional>
#include <optional>

#include <ATen/core/Tensor.h>

#include "host/kernels/encoding.hpp"

namespace toolkit::kernels {

/// The arguments of aten::batch_norm, but for the input. Any of the tensors may be undefined.
struct BatchNorm {
  at::Tensor weight, bias, running_mean, running_variance;
  bool training;
  double momentum, epsilon;
  bool per_sample = false;  ///< Instance norm: each sample is a batch of its own.

  /// Whether the kernels serve this case. They serve no wrong one, which LibTorch then reports.
  bool fits(int64_t channels) const;
};

/// For statistics that were taken over other processes' inputs too.
struct Pooling {
  std::function<void(const at::Tensor&)> sum;  ///< Adds their tensors to this one.
  int64_t pixels;                              ///< Of all the inputs.
};

/// A batch norm whose statistics are settled, but whose output has not been written yet.
struct PendingNorm {
  at::Tensor input, weight, bias;
  at::Tensor mean, inverse_deviation;  ///< [C], or for instance norm [B * C].
  bool from_batch;                     ///< Whether the statistics are the input's own.
  at::Tensor addend{};
  Pooling pooling{};
};

/// Also updates the running statistics. Nothing if the kernels do not serve this case.
std::optional<PendingNorm> begin_batch_norm(const at::Tensor& input, const BatchNorm& norm,
                                            const Encoding& encoding = {});

/// activation(normalised input + addend), with gradients.
at::Tensor finish_batch_norm(const PendingNorm& norm, const Activation& activation);

/// The same without gradients, for an input of that encoding, written to `output`.
void finish_batch_norm(const PendingNorm& norm, const Encoding& encoding,
                       const Activation& activation, const Encoded& output);

/// The sum of each channel of a tensor that has its channels last.
at::Tensor channel_sums(const at::Tensor& tensor);
/// That and the sum of its squares, as [2, C] in float64.
at::Tensor channel_moments(const at::Tensor& tensor);

}  // namespace toolkit::kernels
