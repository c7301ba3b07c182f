// A chain's convolution, with the norm or the factors after it folded into its weights.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "host/graph/fused.hpp"
#include "host/kernels/narrow.hpp"

namespace toolkit {

/// The weight and the bias of a convolution that does the norm after it too. A transposed one must
/// have one group.
std::pair<at::Tensor, at::Tensor> folded_weights(const kernels::Convolution& convolution,
                                                 const kernels::BatchNorm& norm);

/// Its weights are packed for the chain's encoding, and serve inputs of any shape.
class FoldedConvolution {
 public:
  FoldedConvolution(const kernels::Convolution& convolution, const Chain& chain);

  /// These two are for a chain in float32. `addend` may be undefined.
  void prepare(const kernels::Geometry& geometry) const { weights_.prepare(geometry); }
  void apply(const kernels::Geometry& geometry, const at::Tensor& input, const at::Tensor& addend,
             const kernels::Activation& activation, const at::Tensor& output) const;

  /// For any other.
  const kernels::NarrowWeights& narrow() const { return *narrow_; }

 private:
  Chain chain_;  ///< Keeps its tensors alive.
  at::Tensor scale_, bias_;
  kernels::PackedWeights weights_;
  std::unique_ptr<kernels::NarrowWeights> narrow_;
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
