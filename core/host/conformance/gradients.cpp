#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>

#include "host/conformance/behaviour.hpp"

namespace toolkit {
namespace {

using Variables = std::vector<at::Tensor>;
using Scalar = std::function<at::Tensor()>;

constexpr double kTolerance = 0.02;
/// A small step suits float64 and steps over no kink; a large one suits work in float32.
constexpr std::array kStepSizes{1e-8, 1e-6, 1e-10, 1e-4, 1e-3, 1e-2, 1e-1};

at::Tensor noise_like(const at::Tensor& tensor, int64_t seed) {
  return at::randn(tensor.sizes(), at::detail::createCPUGenerator(RandomKey(seed).draw()))
      .to(tensor.scalar_type());
}

double slope_along(const Scalar& function, const Variables& variables, const Variables& direction,
                   double step) {
  const at::NoGradGuard no_grad;
  Variables origin;
  for (const at::Tensor& variable : variables) origin.push_back(variable.clone());
  const auto move = [&](double by) {
    for (size_t i = 0; i < variables.size(); ++i)
      variables[i].copy_(origin[i]).add_(direction[i], by);
  };
  move(step);
  const auto ahead = function().item<double>();
  move(-step);
  const auto behind = function().item<double>();
  move(0);
  return (ahead - behind) / (2 * step);
}

/// Holds the gradient against central differences in two directions: along its own signs, which
/// shows a wrong size, and at random, which shows a part that is missing.
Verdict compare_slopes(const Scalar& function, const Variables& variables) {
  const at::Tensor value = function();
  if (!value.requires_grad())
    return Verdict::failed(
        "no gradient flows through it; mapping or detaching a tensor cuts it off");
  value.backward();
  Variables gradients;
  double square = 0;
  for (const at::Tensor& variable : variables) {
    gradients.push_back(variable.grad().defined() ? variable.grad() : at::zeros_like(variable));
    square += gradients.back().square().sum().item<double>();
  }
  for (const bool random : {false, true}) {
    Variables direction;
    double expected = 0;
    for (const at::Tensor& gradient : gradients) {
      direction.push_back(random ? noise_like(gradient, std::ssize(direction)) : gradient.sign());
      expected += gradient.mul(direction.back()).sum().item<double>();
    }
    // The slope in a random direction is mostly as large as the gradient's norm.
    const double allowed = kTolerance * std::max(std::abs(expected), std::sqrt(square));
    double nearest = HUGE_VAL;
    for (const double step : kStepSizes) {
      const double slope = slope_along(function, variables, direction, step);
      if (std::abs(slope - expected) < std::abs(nearest - expected)) nearest = slope;
      if (std::abs(nearest - expected) <= allowed) break;
    }
    if (std::abs(nearest - expected) <= allowed && square > 0) continue;
    return Verdict::failed(fmt::format(
        "its gradient gives a slope of {:.4g}, but finite differences give {:.4g}; if that is on "
        "purpose, put exact_gradient: false in its manifest",
        expected, nearest));
  }
  return {};
}

Record in_type(Record record, at::ScalarType type) {
  for (Field& field : record.fields) {
    if (field.tensor.is_floating_point())
      field.tensor = field.tensor.to(type, false, /*copy=*/true);
  }
  return record;
}

Verdict of_model(Session& session, const Subject& subject, at::ScalarType type) {
  Model model(session, subject.entry, subject.scene->dataset_description());
  model.state().initialize(0);
  for (const Slot& slot : model.state().slots()) {
    if (slot.value.is_floating_point()) slot.value.set_data(slot.value.detach().to(type));
  }
  Variables parameters;
  for (const Slot* slot : model.state().trainable()) parameters.push_back(slot->value);
  if (parameters.empty()) return Verdict::skipped("it has no parameters");
  const Record batch = in_type(subject.scene->batch(0), type);
  return compare_slopes(
      [&] {
        at::Tensor total = at::zeros({}, at::kDouble);
        int64_t index = 0;
        for (const Field& output : model.forward(batch, Trial().step_context()).fields) {
          if (output.tensor.is_floating_point())
            total =
                total.add(output.tensor.mul(noise_like(output.tensor, --index)).sum(at::kDouble));
        }
        return total;
      },
      parameters);
}

Verdict of_loss(Session& session, const Subject& subject, at::ScalarType type) {
  const Loss loss(session, subject.entry, subject.scene->description());
  const Record batch = subject.scene->batch(0);
  Record outputs = in_type(subject.scene->outputs(batch, /*training=*/true), type);
  Variables variables;
  for (Field& field : outputs.fields) {
    if (field.tensor.is_floating_point()) variables.push_back(field.tensor.set_requires_grad(true));
  }
  return compare_slopes(
      [&] {
        at::Tensor total;
        for (const Field& term : loss.sum(outputs, batch, Trial().step_context()).fields)
          total = total.defined() ? total.add(term.tensor) : term.tensor.to(at::kDouble);
        return total;
      },
      variables);
}

}  // namespace

Verdict check_gradients(Session& session, const Subject& subject, const ComponentInfo& component) {
  if (!component.exact_gradient) return Verdict::skipped("its manifest says exact_gradient: false");
  const auto check = component.kind == "model" ? of_model : of_loss;
  try {
    return check(session, subject, at::kDouble);
  } catch (const std::exception&) {
    // Nothing promises a plugin float64, so it need not cope with it.
    return check(session, subject, at::kFloat);
  }
}

}  // namespace toolkit
