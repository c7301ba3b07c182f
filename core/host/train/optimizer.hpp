#pragma once

#include <string>
#include <vector>

#include "host/base/json.hpp"
#include "host/distributed/group.hpp"
#include "host/plugin/state.hpp"

namespace toolkit {

class Recipe;

struct OptimizerOptions {
  std::string name = "sgd";
  double weight_decay = 0;
  double momentum = 0;
  bool nesterov = false;
  double beta1 = 0;
  double beta2 = 0;
  double alpha = 0;
  double eps = 0;
  double clip_value = 0;
  double clip_norm = 0;
  double backbone_lr_factor = 1;
  double layer_decay = 1;
  Strings layer_order{};  ///< Scopes, from the input on.

  static OptimizerOptions from(const Recipe& recipe, const Json& description = {});
  /// How many tensors of its size the rule keeps for each parameter.
  int64_t copies() const;
};

/// PyTorch's update rules, with their state keyed by parameter name.
class Optimizer {
 public:
  /// `parameters` may be one part of a model, whose others are with the ranks of `chain`.
  Optimizer(OptimizerOptions options, std::vector<const Slot*> parameters, Group chain = {},
            at::Device device = at::kCPU);

  /// Of the parameters that have one.
  std::vector<at::Tensor> gradients() const;

  /// Clips the gradients, by value and then by norm; updates the parameters that have one; and
  /// clears them. If `skip`, a float32 on the device, is 1, it only clears them.
  void step(double lr, const at::Tensor& skip = {});

  /// Named "optimizer/<quantity>/<parameter>".
  const Tensors& state() const { return state_; }

 private:
  using Slots = std::vector<const Slot*>;

  void clip(const std::vector<at::Tensor>& gradients) const;
  void update(const Slots& group, double lr, double weight_decay, const at::Tensor& skip) const;
  std::vector<at::Tensor> state_of(const Slots& group, const std::string& quantity) const;

  OptimizerOptions options_;
  Slots parameters_;
  std::vector<double> rate_factors_;  ///< One for each parameter.
  Group chain_;
  at::Device device_;
  Tensors state_;
};

}  // namespace toolkit
