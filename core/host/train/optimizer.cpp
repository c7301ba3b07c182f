#include "host/train/optimizer.hpp"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/_foreach_add.h>
#include <ATen/ops/_foreach_addcdiv.h>
#include <ATen/ops/_foreach_addcmul.h>
#include <ATen/ops/_foreach_clamp_max.h>
#include <ATen/ops/_foreach_clamp_min.h>
#include <ATen/ops/_foreach_mul.h>
#include <ATen/ops/_foreach_norm.h>
#include <ATen/ops/_foreach_sqrt.h>
#include <ATen/ops/_fused_adam.h>
#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/_fused_sgd.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>
#include <ATen/record_function.h>

#include "host/kernels/layout.hpp"
#include "host/kernels/rmsprop.hpp"
#include "host/recipe/recipe.hpp"
#include "host/train/muon.hpp"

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

bool is_for_muon(const OptimizerOptions& options, const Slot& parameter) {
  return options.name == "muon" && suits_muon(parameter);
}

std::vector<at::Tensor> gradients_of(const std::vector<const Slot*>& parameters) {
  std::vector<at::Tensor> gradients;
  for (const Slot* parameter : parameters) {
    if (parameter->value.grad().defined()) gradients.push_back(parameter->value.grad());
  }
  return gradients;
}

/// On the CPU, the fused kernels would copy a tensor whose channels are last, and copy it back.
void flatten_alike(std::initializer_list<std::vector<at::Tensor>*> lists) {
  const std::vector<at::Tensor>& first = **lists.begin();
  for (size_t i = 0; i < first.size(); ++i) {
    const auto is_alike = [&](const std::vector<at::Tensor>* list) {
      return list->empty() || (*list)[i].strides() == first[i].strides();
    };
    if (first[i].is_contiguous() || !std::ranges::all_of(lists, is_alike)) continue;
    for (std::vector<at::Tensor>* list : lists) {
      if (!list->empty()) (*list)[i] = as_stored((*list)[i]);
    }
  }
}

/// Copies of the gradients, which are 0 if `skipped`, even where they were not finite.
std::vector<at::Tensor> zeroed_if(const at::Tensor& skipped, std::vector<at::Tensor> gradients) {
  std::vector<at::Tensor> rows;
  std::ranges::transform(gradients, std::back_inserter(rows), as_stored);
  const at::Tensor all = at::cat(rows).masked_fill_(skipped, 0);
  int64_t offset = 0;
  for (at::Tensor& gradient : gradients) {
    gradient = all.as_strided(gradient.sizes(), gradient.strides(), offset);
    offset += gradient.numel();
  }
  return gradients;
}

/// LibTorch has no fused kernel for this rule. To ask a GPU whether to `skip` would be to wait for
/// it, so the step is made of no effect.
void rmsprop_of_lists(const OptimizerOptions& options, double lr, double weight_decay,
                      at::TensorList values, std::vector<at::Tensor> gradients,
                      at::TensorList squares, const at::Tensor& skip) {
  if (weight_decay > 0) at::_foreach_add_(gradients, values, weight_decay);
  if (skip.defined()) {
    gradients = zeroed_if(skip.gt(0), std::move(gradients));
    at::_foreach_mul_(squares, skip.mul(1 - options.alpha).add(options.alpha));
  } else {
    at::_foreach_mul_(squares, options.alpha);
  }
  at::_foreach_addcmul_(squares, gradients, gradients, 1 - options.alpha);
  const std::vector<at::Tensor> roots = at::_foreach_sqrt(squares);
  at::_foreach_add_(roots, options.eps);
  at::_foreach_addcdiv_(values, gradients, roots, -lr);
}

void rmsprop(const OptimizerOptions& options, double lr, double weight_decay, at::TensorList values,
             at::TensorList gradients, at::TensorList squares, const at::Tensor& skip) {
  if (!values.front().is_cpu())
    return rmsprop_of_lists(options, lr, weight_decay, values, gradients.vec(), squares, skip);
  if (skip.defined() && skip.item<float>() > 0) return;
  const kernels::RmsProp rule{.rate = static_cast<float>(lr),
                              .alpha = static_cast<float>(options.alpha),
                              .complement = static_cast<float>(1 - options.alpha),
                              .epsilon = static_cast<float>(options.eps),
                              .weight_decay = static_cast<float>(weight_decay)};
  for (size_t i = 0; i < values.size(); ++i) {
    if (!kernels::own_kernels_in_use() ||
        !kernels::rmsprop_step(rule, values[i], gradients[i], squares[i]))
      rmsprop_of_lists(options, lr, weight_decay, values[i], {gradients[i]}, squares[i], {});
  }
}

double rate_factor(const OptimizerOptions& options, const Slot& parameter) {
  const auto layer = std::ranges::find_if(
      options.layer_order, [&](const std::string& scope) { return is_named_by(parameter, scope); });
  return (parameter.backbone_name ? options.backbone_lr_factor : 1) *
         std::pow(options.layer_decay, options.layer_order.end() - layer);
}

}  // namespace

OptimizerOptions OptimizerOptions::from(const Recipe& recipe, const Json& description) {
  const Json& order = member(description, "layer_order");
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
          .backbone_lr_factor = recipe.get<double>("optimizer.backbone_lr_factor"),
          .layer_decay = recipe.get<double>("optimizer.layer_decay"),
          .layer_order = order.is_null() ? Strings() : order.get<Strings>()};
}

int64_t OptimizerOptions::copies() const {
  return std::ranges::count_if(quantities(*this),
                               [](const std::string& kept) { return kept != "step"; });
}

Optimizer::Optimizer(OptimizerOptions options, std::vector<const Slot*> parameters, Group chain,
                     at::Device device)
    : options_(std::move(options)),
      parameters_(std::move(parameters)),
      chain_(std::move(chain)),
      device_(device) {
  for (const Slot* parameter : parameters_) {
    rate_factors_.push_back(rate_factor(options_, *parameter));
    const at::Tensor value = parameter->value.detach();
    for (const std::string& quantity :
         is_for_muon(options_, *parameter) ? Strings{"momentum_buffer"} : quantities(options_)) {
      // The fused kernels walk raw memory, so the state must have its parameter's strides.
      state_[state_name(quantity, *parameter)] =
          quantity == "step" ? value.new_zeros({}) : value.clone().zero_();
    }
  }
}

std::vector<at::Tensor> Optimizer::gradients() const { return gradients_of(parameters_); }

void Optimizer::step(double lr, const at::Tensor& skip) {
  RECORD_USER_SCOPE("optimizer");
  const at::NoGradGuard no_grad;
  clip(gradients());
  std::map<std::pair<double, double>, Slots> groups;  // By rate and weight decay.
  for (size_t i = 0; i < parameters_.size(); ++i) {
    const Slot* parameter = parameters_[i];
    if (!parameter->value.grad().defined()) continue;
    const double rate = lr * rate_factors_[i];
    if (is_for_muon(options_, *parameter)) {
      muon_step({.lr = rate, .momentum = options_.beta1, .weight_decay = options_.weight_decay},
                parameter->value, state_.at(state_name("momentum_buffer", *parameter)), skip);
      continue;
    }
    groups[{rate, parameter->decays ? options_.weight_decay : 0}].push_back(parameter);
  }
  for (const auto& [settings, group] : groups) update(group, settings.first, settings.second, skip);
  for (const Slot* parameter : parameters_) parameter->value.mutable_grad().reset();
}

void Optimizer::clip(const std::vector<at::Tensor>& gradients) const {
  if (options_.clip_value > 0 && device_.is_cpu()) {
    for (const at::Tensor& gradient : gradients)
      gradient.clamp_(-options_.clip_value, options_.clip_value);
  } else if (options_.clip_value > 0 && !gradients.empty()) {
    at::_foreach_clamp_min_(gradients, -options_.clip_value);
    at::_foreach_clamp_max_(gradients, options_.clip_value);
  }
  if (options_.clip_norm == 0) return;
  // In float64, so that it does not depend on how the model is partitioned.
  const at::Tensor squares = at::zeros({}, at::dtype(at::kDouble).device(device_));
  if (!gradients.empty())
    squares.add_(at::stack(at::_foreach_norm(gradients)).to(at::kDouble).square().sum());
  chain_.sum(squares);
  const at::Tensor excess = squares.sqrt().div(options_.clip_norm).clamp_min(1);
  if (!gradients.empty()) at::_foreach_mul_(gradients, excess.reciprocal().to(at::kFloat));
}

std::vector<at::Tensor> Optimizer::state_of(const Slots& group, const std::string& quantity) const {
  std::vector<at::Tensor> tensors;
  for (const Slot* parameter : group) {
    const auto found = state_.find(state_name(quantity, *parameter));
    if (found != state_.end()) tensors.push_back(found->second);
  }
  return tensors;
}

void Optimizer::update(const Slots& group, double lr, double weight_decay,
                       const at::Tensor& skip) const {
  std::vector<at::Tensor> values;
  for (const Slot* parameter : group) values.push_back(parameter->value);
  std::vector<at::Tensor> gradients = gradients_of(group);
  const auto found_inf = skip.defined() ? std::optional(skip) : std::nullopt;

  if (options_.name == "sgd") {
    std::vector<at::Tensor> momenta = state_of(group, "momentum_buffer");
    flatten_alike({&values, &gradients, &momenta});
    at::_fused_sgd_(values, gradients, momenta, weight_decay, options_.momentum, lr,
                    /*dampening=*/0, options_.nesterov, /*maximize=*/false,
                    /*is_first_step=*/false, std::nullopt, found_inf);
  } else if (options_.name == "rmsprop") {
    rmsprop(options_, lr, weight_decay, values, gradients, state_of(group, "square_avg"), skip);
  } else {
    const std::vector<at::Tensor> steps = state_of(group, "step");
    if (skip.defined()) {
      at::_foreach_add_(steps, std::vector(steps.size(), skip.neg().add(1)));
    } else {
      at::_foreach_add_(steps, 1);
    }
    const auto fused =
        options_.name == "adam" ? at::_ops::_fused_adam_::call : at::_ops::_fused_adamw_::call;
    std::vector<at::Tensor> means = state_of(group, "exp_avg");
    std::vector<at::Tensor> squares = state_of(group, "exp_avg_sq");
    flatten_alike({&values, &gradients, &means, &squares});
    fused(values, gradients, means, squares, {}, steps, lr, options_.beta1, options_.beta2,
          weight_decay, options_.eps, /*amsgrad=*/false,
          /*maximize=*/false, std::nullopt, found_inf);
  }
}

}  // namespace toolkit
