#include "host/train/average.hpp"

#include <ATen/ops/_foreach_add.h>
#include <ATen/ops/_foreach_copy.h>
#include <ATen/ops/_foreach_lerp.h>
#include <ATen/ops/_foreach_mul.h>
#include <ATen/ops/_foreach_sub.h>

namespace toolkit {

WeightAverage::WeightAverage(const ModelState& state, double decay, double span)
    : decay_(decay), span_(span), model_(state.tensors()) {
  for (const auto& [name, tensor] : model_) average_[name] = tensor.clone();
}

void WeightAverage::restart() {
  for (const auto& [name, average] : average_) average.copy_(model_.at(name));
}

void WeightAverage::update(const at::Tensor& skipped, int64_t step) {
  std::vector<at::Tensor> averages;
  std::vector<at::Tensor> values;
  std::vector<at::Tensor> copies;
  std::vector<at::Tensor> counters;
  for (const auto& [name, average] : average_) {
    (average.is_floating_point() ? averages : copies).push_back(average);
    (average.is_floating_point() ? values : counters).push_back(model_.at(name));
  }
  if (!copies.empty()) at::_foreach_copy_(copies, counters);
  if (averages.empty()) return;
  const double share =
      std::max(1 - decay_, span_ > 0 ? 1 / (1 + span_ * static_cast<double>(step)) : 0);
  if (skipped.defined() && !skipped.is_cpu()) {
    // To ask whether the step was skipped would be to wait for the device.
    const std::vector<at::Tensor> moves = at::_foreach_sub(values, averages);
    at::_foreach_mul_(moves, skipped.neg().add(1).mul(share));
    at::_foreach_add_(averages, moves);
  } else if (!skipped.defined() || skipped.item<float>() == 0) {
    at::_foreach_lerp_(averages, values, share);
  }
}

void WeightAverage::swap() {
  for (const auto& [name, average] : average_) {
    const at::Tensor value = model_.at(name).clone();
    model_.at(name).copy_(average);
    average.copy_(value);
  }
}

Tensors WeightAverage::state() const {
  Tensors named;
  for (const auto& [name, average] : average_) named[std::string(kPrefix) + name] = average;
  return named;
}

}  // namespace toolkit
