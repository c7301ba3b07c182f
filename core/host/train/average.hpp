#pragma once

#include "host/plugin/state.hpp"

namespace toolkit {

/// An exponential moving average of a model's tensors, statistics included. Counters are copied.
class WeightAverage {
 public:
  /// Before each tensor's name in a checkpoint.
  static constexpr std::string_view kPrefix = "ema/";

  /// Starts as a copy of the model's tensors, which it goes on watching.
  WeightAverage(const ModelState& state, double decay);

  void restart();
  /// Does nothing where `skipped`, which may be undefined, is 1.
  void update(const at::Tensor& skipped);
  /// Exchanges its values with the model's. A second call undoes it.
  void swap();

  Tensors state() const;

 private:
  double decay_;
  Tensors model_;
  Tensors average_;
};

}  // namespace toolkit
