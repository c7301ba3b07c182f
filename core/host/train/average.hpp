#pragma once

#include "host/plugin/state.hpp"

namespace toolkit {

/// An exponential moving average of a model's tensors, statistics included. Counters are copied.
class WeightAverage {
 public:
  /// Before each tensor's name in a checkpoint.
  static constexpr std::string_view kPrefix = "ema/";

  /// Starts as a copy of the model's tensors, which it goes on watching. With a `span`, it
  /// decays faster while it would reach back over more than that share of the steps.
  WeightAverage(const ModelState& state, double decay, double span = 0);

  void restart();
  /// Does nothing where `skipped`, which may be undefined, is 1. `step` counts from 0.
  void update(const at::Tensor& skipped, int64_t step);
  /// Exchanges its values with the model's. A second call undoes it.
  void swap();

  Tensors state() const;

 private:
  double decay_;
  double span_;
  Tensors model_;
  Tensors average_;
};

}  // namespace toolkit
