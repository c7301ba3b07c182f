// From recordings to a graph.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "host/export/quantizer.hpp"
#include "host/export/sizes.hpp"
#include "host/graph/recording.hpp"
#include "host/plugin/state.hpp"

namespace toolkit::onnx {

/// The pass does something with a size of its input that a graph for all sizes cannot follow.
class SizeDependent : public InputError {
 public:
  using InputError::InputError;
};

/// What a graph computes in, where not in float32.
struct Arithmetic {
  bool half = false;
  const Calibration* calibration = nullptr;  ///< For int8.
};

/// One graph for recordings of one pass, on inputs of different shapes. An axis on which they
/// differ is free, under its name in `axis_names`. `state` names the weights. Throws SizeDependent,
/// or an InputError that names what has no conversion.
Graph translate(std::vector<Recording> recordings, const Strings& axis_names,
                const ModelState& state, const Arithmetic& arithmetic);

/// The recordings, and what has become of their values so far.
class Translation {
 public:
  Translation(const std::vector<Recording>& recordings, const ModelState& state,
              Quantizer quantizer, Graph& graph);

  const std::vector<Recording>& recordings() const { return recordings_; }
  Quantizer& quantizer() { return quantizer_; }
  Graph& graph() { return graph_; }

  Shape shape_of(int value) const;
  bool is_half(int value) const { return wires_[value].dtype == at::kHalf; }
  bool is_weight(const at::Tensor& tensor) const {
    return weight_names_.contains(tensor.unsafeGetTensorImpl());
  }
  void define(int value, const Wire& wire);
  Wire wire_of(int value, at::ScalarType dtype);
  /// For a real tensor, as it was in each recording.
  Wire wire_of(const std::vector<at::Tensor>& constants, at::ScalarType dtype);
  /// An int64 [n]. Formulas start from the sizes in `nearby`.
  Wire wire_of(const Shape& sizes, const Shape& nearby);

 private:
  Wire stored(const at::Tensor& tensor, at::ScalarType dtype);

  const std::vector<Recording>& recordings_;
  Quantizer quantizer_;
  Graph& graph_;
  SizeFormulas formulas_;
  std::vector<Wire> wires_;
  std::unordered_map<const void*, std::string> weight_names_;
  /// Constants in other types, by their addresses. Each holds on to its original.
  std::map<std::pair<const void*, at::ScalarType>, std::pair<at::Tensor, at::Tensor>> converted_;
};

/// The sizes of tensors of one rank.
Shape shape_across(const std::vector<at::IntArrayRef>& shapes);

}  // namespace toolkit::onnx
