// int8 in ONNX's QDQ form: the graph stays one of floats, with pairs of QuantizeLinear and
// DequantizeLinear around the layers, which runtimes fuse with them into integer kernels.
#pragma once

#include <map>

#include "host/export/onnx_graph.hpp"
#include "host/graph/calibration.hpp"

namespace toolkit::onnx {

class Quantizer {
 public:
  /// Leaves everything in floating point.
  Quantizer() = default;
  /// Folds the norms of the recordings, which are of one pass. Throws if the calibration knows
  /// none of their layers.
  Quantizer(const Calibration& calibration, std::vector<Recording>& recordings);

  bool quantizes(const Step& step) const { return layers_.contains(step.results.front()); }
  /// The input, the weight and perhaps the bias of such a step, each as it comes back from
  /// integers. A linear layer's weight is [in, out], and its bias is left to the caller.
  Wires operands(Graph& graph, const Step& step, const Wire& input);

  /// What the graph holds for a value that was computed as `wire`: that, or its uint8 levels.
  Wire held(Graph& graph, int value, const Wire& wire) const;
  /// The way back. Each reader gets a node of its own, which a runtime may fuse with it.
  Wire read(Graph& graph, int value, const Wire& held) const;

 private:
  struct Weight {
    Wire wire;
    at::Tensor scales;  ///< One for each output channel.
  };

  void choose_values(const Recording& recording);

  std::map<int, Quantization> layers_;  ///< By their results.
  std::map<int, Quantization> values_;  ///< The inputs and results of convolutions.
  std::map<const void*, Weight> weights_;
};

}  // namespace toolkit::onnx
