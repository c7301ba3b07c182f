// Runs of recorded steps that the host's own kernels do at once.
#pragma once

#include "host/graph/recording.hpp"
#include "host/kernels/convolution.hpp"
#include "host/kernels/layer_norm.hpp"
#include "host/kernels/normalization.hpp"

namespace toolkit {

/// A linear layer, an instance norm, a convolution, a batch norm or the last two; then, as far as
/// they follow, a sum, an activation, a scale and a shift. A linear layer may first be multiplied
/// by a factor for each channel, and may end with GELU. Or a layer norm, by itself.
struct Chain {
  int input;
  int output;
  std::optional<kernels::Convolution> convolution{};
  /// Its channels are the last axis. The convolution then stands for a linear layer.
  bool on_rows = false;
  std::optional<kernels::LayerNorm> layer_norm{};
  std::optional<kernels::BatchNorm> norm{};
  at::Tensor factors{};  ///< May be undefined.
  int addend = kNoValue;
  kernels::Activation activation{};
  kernels::Encoding encoding{};  ///< Of the input, as the convolution multiplies it.
};

/// A step, or a chain with its first step.
struct Work {
  const Step* step;
  std::optional<Chain> chain;
};

/// All of a recording's steps, in an order that can be run. Nothing outside a chain uses what is
/// made inside it.
std::vector<Work> fused(const Recording& recording);

/// Of a chain that has a convolution.
kernels::Geometry geometry_of(const Recording& recording, const Chain& chain);

/// Whether the step joins float32 images or volumes along their channels.
bool concatenates_channels(const Recording& recording, const Step& step);

/// Where a step of max pooling reads, if it is one that the kernels serve.
std::optional<kernels::Stencil> max_pooling_of(const Recording& recording, const Step& step);

}  // namespace toolkit
