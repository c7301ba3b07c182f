#pragma once

#include "host/graph/pass_trace.hpp"
#include "host/ops/graph_capture.hpp"

namespace toolkit {

/// One for each output of a model, or for each parameter; undefined where there is none.
using Gradients = std::vector<at::Tensor>;

/// Adds to the parameters' own gradients.
void backward_from(const Record& outputs, const Gradients& by_outputs);
/// Leaves those alone.
Gradients gradients_from(const Record& outputs, const Gradients& by_outputs,
                         const std::vector<at::Tensor>& parameters);
/// Both have the same places undefined.
void copy_gradients(const Gradients& to, const Gradients& from);

/// A model's forward and backward passes for one shape of batch, as a graph each.
class CapturedPass {
 public:
  struct Example {
    const ForwardPass& forward;
    PassTrace& trace;  ///< Of that pass.
    const Record& batch;
    const Gradients& by_outputs;
    const std::vector<at::Tensor>& parameters;
  };

  /// Computes nothing. Each backward pass will overwrite `by_parameters`.
  CapturedPass(GraphCapture& capture, const Example& example, Gradients by_parameters);

  /// The result is overwritten by the next replay of any graph.
  const Record& forward(const Record& batch) const;
  /// Whether the same outputs have a gradient as in the example.
  bool fits(const Gradients& by_outputs) const;
  /// Once after each `forward`.
  const Gradients& backward(const Gradients& by_outputs) const;

 private:
  Record inputs_;
  Record outputs_;
  Gradients by_outputs_;
  Gradients by_parameters_;
  Replay forward_;
  Replay backward_;
};

}  // namespace toolkit
