// Convolutions and linear layers in bfloat16 and int8, by oneDNN's kernels. Without gradients.
#pragma once

#include "host/kernels/convolution.hpp"
#include "host/kernels/encoding.hpp"
#include "host/kernels/onednn.hpp"

namespace toolkit::kernels {

/// A convolution's weights, rounded for inputs of one encoding and any shape. Thread-safe.
class NarrowWeights {
 public:
  /// `scale`, if defined, has a factor for each output channel, which the bias has had already.
  NarrowWeights(Convolution convolution, at::Tensor scale, Encoding input);

 private:
  friend class NarrowConvolution;

  /// [outputs, inputs, kernel...] in float32, with their scale and their input's smoothing.
  at::Tensor folded() const;
  at::Tensor rounded() const;
  /// Each layout is packed at its first use, and then kept.
  at::Tensor packed_as(const_dnnl_memory_desc_t layout) const;

  Convolution convolution_;
  at::Tensor scale_;
  Encoding input_;
  at::Tensor steps_;  ///< In int8, the size of one step of each output channel's weights.
  at::Tensor bias_;
  mutable std::mutex mutex_;
  mutable std::vector<std::pair<onednn::Layout, at::Tensor>> packed_;
};

/// activation(convolution(input) + addend), for one shape. Thread-safe.
class NarrowConvolution {
 public:
  struct Use {
    Geometry geometry;
    std::optional<Encoding> addend;  ///< Not a smoothed one, and int8 only if the input is.
    Activation activation;
    Encoding output;
  };

  /// Whether oneDNN has a kernel for this case that is quicker than a plain loop.
  static bool serves(const Convolution& convolution, const Geometry& geometry,
                     const Encoding& input);

  NarrowConvolution(const NarrowWeights& weights, const Use& use);

  /// Each has the type of its encoding. `output` has its channels last, without gaps.
  void apply(const at::Tensor& input, const at::Tensor& addend, const at::Tensor& output) const;

 private:
  /// Appends what follows the product. Returns the factor that the product and the bias must have.
  float finish(const Use& use, at::IntArrayRef output, bool has_scales, dnnl_post_ops_t steps);

  std::optional<onednn::Primitive> primitive_;
  onednn::Arguments constants_;
  std::optional<int> addend_argument_;
  at::Tensor weight_;  ///< For its shape in a trace.
};

}  // namespace toolkit::kernels
