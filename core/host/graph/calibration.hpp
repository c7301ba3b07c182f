// What int8 must know of the user's data: the numbers that reach each convolution and linear layer.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "host/graph/recording.hpp"
#include "host/kernels/encoding.hpp"

namespace toolkit {

using kernels::Quantization;

inline bool is_linear_layer(const Step& step) {
  return step.operation.operator_name().name == "aten::linear";
}

/// Knows a layer by its weights, so it serves any input shape and any number of models, and says
/// nothing of weights that have changed. Thread-safe.
class Calibration {
 public:
  Calibration() = default;
  /// From `tensors()`. Throws InputError if they are anything else.
  explicit Calibration(const std::map<std::string, at::Tensor>& stored);
  Calibration(const Calibration& other) : Calibration(other.tensors()) {}
  Calibration& operator=(const Calibration&) = delete;
  ~Calibration() = default;

  std::map<std::string, at::Tensor> tensors() const;
  bool empty() const;

  /// Whether the step is a layer that is calibrated.
  static bool watches(const Recording& recording, const Step& step);
  /// Takes note of one input of such a step. Numbers that are not finite are passed over.
  void observe(const Step& step, const at::Tensor& input);

  /// Throws InputError if the recording has such steps, but none of them was ever observed.
  void require_fit(const Recording& recording) const;
  /// Nothing for a step that stays in floating point.
  std::optional<Quantization> of(const Recording& recording, const Step& step) const;

 private:
  struct Layer {
    at::Tensor identity;  ///< Of its weights.
    at::Tensor range;     ///< [2, C]: each input channel's least and greatest value.
  };

  /// `layers_.size()` for one that is not there.
  size_t index_of(const at::Tensor& identity) const;

  mutable std::mutex mutex_;
  std::vector<Layer> layers_;
};

}  // namespace toolkit
