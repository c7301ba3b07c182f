// Runs of recorded steps that the host's own kernels do at once.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "host/graph/recording.hpp"
#include "host/kernels/convolution.hpp"
#include "host/kernels/normalization.hpp"

namespace toolkit {

/// A linear layer, an instance norm, a convolution, a batch norm or the last two; then, as far as
/// they follow, a sum, an activation, a scale and a shift. A linear layer may first be multiplied
/// by a factor for each channel, and may end with GELU.
struct Chain {
  std::vector<size_t> steps;
  int input;
  int output;
  std::optional<kernels::Convolution> convolution{};
  bool is_linear = false;  ///< The convolution stands for a linear layer.
  std::optional<kernels::BatchNorm> norm{};
  at::Tensor factors{};  ///< May be undefined.
  int addend = kNoValue;
  kernels::Activation activation{};
};

/// No step is in two chains, and nothing outside a chain uses what is made inside it.
std::vector<Chain> find_chains(const Recording& recording);

/// Where a step of max pooling reads, if it is one that the kernels serve.
std::optional<kernels::Stencil> max_pooling_of(const Recording& recording, const Step& step);

/// What a norm after a convolution multiplies each channel by; undefined without one.
at::Tensor folded_scale(const std::optional<kernels::BatchNorm>& norm);
/// The convolution's bias, which may be undefined, with that norm folded in.
at::Tensor folded_bias(const at::Tensor& bias, const std::optional<kernels::BatchNorm>& norm,
                       const at::Tensor& scale);

/// A convolution with the batch norm after it folded in, and its weights packed.
class FoldedConvolution {
 public:
  /// Without a norm, `factors` may have one for each output channel.
  FoldedConvolution(kernels::Convolution convolution, std::optional<kernels::BatchNorm> norm,
                    const at::Tensor& factors = {});

  /// `addend` and `output` may be undefined.
  at::Tensor apply(const at::Tensor& input, const at::Tensor& addend,
                   const kernels::Activation& activation, const at::Tensor& output = {}) const;

 private:
  kernels::Convolution convolution_;
  std::optional<kernels::BatchNorm> norm_;
  at::Tensor scale_, bias_;
  kernels::PackedWeights weights_;
};

/// Lets the plans for several input shapes share their packed weights.
class FoldedConvolutions {
 public:
  /// Null if the chain has no convolution.
  std::shared_ptr<const FoldedConvolution> for_chain(const Chain& chain);

 private:
  std::map<std::string, std::weak_ptr<const FoldedConvolution>> known_;
};

}  // namespace toolkit
