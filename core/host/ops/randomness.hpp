// Operations that draw random numbers.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace toolkit {

/// Dropout and attention do not if they are switched off.
bool draws_random_numbers(const c10::OperatorHandle& operation, const torch::jit::Stack& arguments);

at::Generator seeded_generator(at::Device device, uint64_t seed);

/// On a GPU, dropout is two steps: drawing a mask, which a graph could not repeat, and applying it.
class MaskedDropout {
 public:
  static bool serves(const c10::OperatorHandle& operation, const torch::jit::Stack& arguments);
  explicit MaskedDropout(const torch::jit::Stack& arguments)
      : input_(arguments[0].toTensor()), kept_(1 - arguments[1].toDouble()) {}

  at::Tensor new_mask() const;
  void draw(const at::Tensor& mask, uint64_t seed) const;
  at::Tensor apply(const at::Tensor& mask) const { return input_.mul(mask).mul(1 / kept_); }

 private:
  at::Tensor input_;
  double kept_;
};

}  // namespace toolkit
