#include "host/train/optimizer.hpp"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/_foreach_add.h>
#include <ATen/ops/_foreach_mul.h>
#include <ATen/ops/_foreach_norm.h>
#include <ATen/ops/_fused_adam.h>
#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/_fused_sgd.h>
#include <ATen/ops/stack.h>
#include <ATen/record_function.h>

#include "host/base/error.hpp"
#include "host/config/recipe.hpp"
#include "host/kernels/layout.hpp"
#include "host/kernels/rmsprop.hpp"

namespace toolkit {
namespace {

std::string state_name(const std::string& quantity, const Slot& parameter) {
  return fmt::format("optimizer/{}/{}", quantity, parameter.name);
}

Strings quantities(const OptimizerOptions& options) {
  if (options.name == "sgd") return options.momentum > 0 ? Strings{"momentum_buffer"} : Strings{};
  if (options.name == "rmsprop") return {"square_avg"};
  return {"exp_avg", "exp_avg_sq", "step"};
}

std::vector<at::Tensor> gradients_of(const std::vector<const Slot*>& parameters) {
  std::vector<at::Tensor> gradients;
  for (const Slot* parameter : parameters) {
    if (parameter->value.grad().defined()) gradients.push_back(parameter->value.grad());
  }
  return gradients;
}

void rmsprop(const OptimizerOptions& options, double lr, double weight_decay,
             const at::Tensor& value, const at::Tensor& gradient, const at::Tensor& square) {
  const kernels::RmsProp rule{.rate = static_cast<float>(lr),
                              .alpha = static_cast<float>(options.alpha),
                              .complement = static_cast<float>(1 - options.alpha),
                              .epsilon = static_cast<float>(options.eps),
                              .weight_decay = static_cast<float>(weight_decay)};
  if (kernels::own_kernels_in_use() && kernels::rmsprop_step(rule, value, gradient, square)) return;
  if (weight_decay > 0) gradient.add_(value, weight_decay);
  square.mul_(options.alpha).addcmul_(gradient, gradient, 1 - options.alpha);
  value.addcdiv_(gradient, square.sqrt().add_(options.eps), -lr);
}

}  // namespace

OptimizerOptions OptimizerOptions::from(const Recipe& recipe) {
  return {.name = recipe.text("optimizer.name"),
          .weight_decay = recipe.get<double>("optimizer.weight_decay"),
          .momentum = recipe.get<double>("optimizer.momentum"),
          .nesterov = recipe.get<bool>("optimizer.nesterov"),
          .beta1 = recipe.get<double>("optimizer.beta1"),
          .beta2 = recipe.get<double>("optimizer.beta2"),
          .alpha = recipe.get<double>("optimizer.alpha"),
          .eps = recipe.get<double>("optimizer.eps"),
          .clip_value = recipe.get<double>("train.clip_value"),
          .clip_norm = recipe.get<double>("train.clip_norm"),
          .backbone_lr_factor = recipe.get<double>("optimizer.backbone_lr_factor")};
}

Optimizer::Optimizer(OptimizerOptions options, std::vector<const Slot*> parameters)
    : options_(std::move(options)), parameters_(std::move(parameters)) {
  if (parameters_.empty()) throw InputError("the model has nothing to train; check train.freeze");
  for (const Slot* parameter : parameters_) {
    const at::Tensor value = parameter->value.detach();
    for (const std::string& quantity : quantities(options_)) {
      // The fused kernels walk raw memory, so the state must have its parameter's strides.
      state_[state_name(quantity, *parameter)] =
          quantity == "step" ? value.new_zeros({}) : value.clone().zero_();
    }
  }
}

void Optimizer::restore(const Tensors& saved) {
  for (const auto& [name, tensor] : state_) {
    const auto found = saved.find(name);
    if (found == saved.end() || found->second.sizes() != tensor.sizes()) {
      throw InputError("the checkpoint has no fitting '{}'; start a new run from it with --weights",
                       name);
    }
    tensor.copy_(found->second);
  }
}

void Optimizer::step(double lr) {
  RECORD_USER_SCOPE("optimizer");
  const at::NoGradGuard no_grad;
  clip(gradients_of(parameters_));
  std::map<std::pair<double, double>, Group> groups;  // By rate and weight decay.
  for (const Slot* parameter : parameters_) {
    if (!parameter->value.grad().defined()) continue;
    const double rate = parameter->backbone_name ? lr * options_.backbone_lr_factor : lr;
    groups[{rate, parameter->decays ? options_.weight_decay : 0}].push_back(parameter);
  }
  for (const auto& [settings, group] : groups) update(group, settings.first, settings.second);
  for (const Slot* parameter : parameters_) parameter->value.mutable_grad().reset();
}

void Optimizer::clip(const std::vector<at::Tensor>& gradients) const {
  if (options_.clip_value > 0) {
    for (const at::Tensor& gradient : gradients)
      gradient.clamp_(-options_.clip_value, options_.clip_value);
  }
  if (options_.clip_norm > 0 && !gradients.empty()) {
    const at::Tensor norm = at::stack(at::_foreach_norm(gradients)).norm();
    at::_foreach_mul_(gradients, norm.div(options_.clip_norm).clamp_min(1).reciprocal());
  }
}

std::vector<at::Tensor> Optimizer::state_of(const Group& group, const std::string& quantity) const {
  std::vector<at::Tensor> tensors;
  for (const Slot* parameter : group) {
    const auto found = state_.find(state_name(quantity, *parameter));
    if (found != state_.end()) tensors.push_back(found->second);
  }
  return tensors;
}

void Optimizer::update(const Group& group, double lr, double weight_decay) const {
  std::vector<at::Tensor> values;
  for (const Slot* parameter : group) values.push_back(parameter->value);
  const std::vector<at::Tensor> gradients = gradients_of(group);

  if (options_.name == "sgd") {
    at::_fused_sgd_(values, gradients, state_of(group, "momentum_buffer"), weight_decay,
                    options_.momentum, lr, /*dampening=*/0, options_.nesterov, /*maximize=*/false,
                    /*is_first_step=*/false);
  } else if (options_.name == "rmsprop") {
    const std::vector<at::Tensor> squares = state_of(group, "square_avg");
    for (size_t i = 0; i < values.size(); ++i)
      rmsprop(options_, lr, weight_decay, values[i], gradients[i], squares[i]);
  } else {
    const std::vector<at::Tensor> steps = state_of(group, "step");
    at::_foreach_add_(steps, 1);
    const auto fused =
        options_.name == "adam" ? at::_ops::_fused_adam_::call : at::_ops::_fused_adamw_::call;
    fused(values, gradients, state_of(group, "exp_avg"), state_of(group, "exp_avg_sq"), {}, steps,
          lr, options_.beta1, options_.beta2, weight_decay, options_.eps, /*amsgrad=*/false,
          /*maximize=*/false, std::nullopt, std::nullopt);
  }
}

}  // namespace toolkit
