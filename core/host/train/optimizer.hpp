#pragma once

#include <string>
#include <vector>

#include "host/model/state.hpp"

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

  static OptimizerOptions from(const Recipe& recipe);
};

/// PyTorch's update rules, with their state keyed by parameter name.
class Optimizer {
 public:
  Optimizer(OptimizerOptions options, std::vector<const Slot*> parameters);

  /// Clips the gradients, by value and then by norm; updates the parameters that have one; and
  /// clears them.
  void step(double lr);

  /// Named "optimizer/<quantity>/<parameter>".
  const Tensors& state() const { return state_; }
  void restore(const Tensors& saved);

 private:
  using Group = std::vector<const Slot*>;

  void clip(const std::vector<at::Tensor>& gradients) const;
  void update(const Group& group, double lr, double weight_decay) const;
  std::vector<at::Tensor> state_of(const Group& group, const std::string& quantity) const;

  OptimizerOptions options_;
  Group parameters_;
  Tensors state_;
};

}  // namespace toolkit
