#pragma once

#include <optional>
#include <vector>

#include "host/plugin/state.hpp"
#include "host/recipe/recipe.hpp"

namespace toolkit {

/// The recipe's `precision` keys, with their defaults settled.
struct Precision {
  static Precision from(const Recipe& recipe, at::Device device);

  at::ScalarType type = at::kFloat;  ///< Of convolutions and matrix products.
  bool rounds_weights = false;       ///< To that type, after each step.
  /// The first loss scale. With one, a step whose gradients are not finite is skipped.
  std::optional<double> scale{};
  bool dynamic = false;

  /// A sentence for the log.
  std::string text() const;
};

/// Scales the loss, so that small gradients survive in 16 bits. Its state stays on the device.
class LossScaler {
 public:
  LossScaler(double scale, bool dynamic, at::Device device);

  const at::Tensor& scale() const { return scale_; }
  /// Divides the gradients by the scale. Returns 1 if any is not finite and else 0, in float32.
  at::Tensor unscale(const std::vector<at::Tensor>& gradients) const;
  /// A dynamic scale halves at an `overflow`, and doubles after 2,000 steps without one. A step
  /// whose loss was not finite even unscaled says nothing of the scale, and does not count.
  void update(const at::Tensor& overflow, const at::Tensor& bad_loss);

  /// Under apex's names.
  Tensors state() const;

 private:
  bool dynamic_;
  at::Tensor scale_;
  at::Tensor unskipped_;
};

}  // namespace toolkit
