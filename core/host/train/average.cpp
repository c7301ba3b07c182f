#include "host/train/average.hpp"

#include <ATen/ops/_foreach_lerp.h>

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
  for (const auto& [name, average] : average_) {
    if (average.is_floating_point()) {
      averages.push_back(average);
      values.push_back(model_.at(name));
    } else {
      average.copy_(model_.at(name));
    }
  }
  if (averages.empty()) return;
  const double share =
      std::max(1 - decay_, span_ > 0 ? 1 / (1 + span_ * static_cast<double>(step)) : 0);
  if (!skipped.defined()) return at::_foreach_lerp_(averages, values, share);
  const at::Tensor weight = skipped.neg().add(1).mul(share);
  for (size_t i = 0; i < averages.size(); ++i) averages[i].lerp_(values[i], weight);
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
