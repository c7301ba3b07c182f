// The host's own aten::convolution, for float32 images and volumes with one group, or with one
// for each channel.
#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include <ATen/core/Tensor.h>

#include "host/kernels/geometry.hpp"

namespace toolkit::kernels {

/// The arguments of aten::convolution, but for the input.
struct Convolution {
  at::Tensor weight;
  at::Tensor bias;  ///< May be undefined.
  std::vector<int64_t> stride, padding, dilation;
  bool transposed = false;
  std::vector<int64_t> output_padding;
  int64_t groups = 1;

  Direction direction() const { return transposed ? Direction::kSpread : Direction::kGather; }
  /// Nothing if the kernels do not serve this case, or if it is wrong, which LibTorch then reports.
  std::optional<Geometry> geometry(at::IntArrayRef input) const;
};

/// With gradients. Undefined if the kernels do not serve this case. With kBFloat16, tensors
/// stay in float32, but are multiplied in bfloat16 wherever that is the quickest way.
at::Tensor convolve(const at::Tensor& input, const Convolution& convolution,
                    Arithmetic arithmetic = Arithmetic::kFloat32);

/// A linear layer is a 1x1 convolution of the image whose pixels are its rows. Nothing if the
/// kernels do not serve it for an input of those sizes.
std::optional<Convolution> linear_as_convolution(at::IntArrayRef input, const at::Tensor& weight,
                                                 const at::Tensor& bias);
/// [..., C] to [1, C, 1, N]; undefined stays undefined.
at::Tensor rows_as_image(const at::Tensor& rows);
/// Back, to the leading sizes of `like`.
at::Tensor image_as_rows(const at::Tensor& image, at::IntArrayRef like);

/// One direction of a convolution, for inputs of any shape. Its weights are packed at their first
/// use and then kept, so they must not change. Thread-safe.
class PackedWeights {
 public:
  /// `scale`, if defined, has a factor for each output channel.
  PackedWeights(const at::Tensor& weight, Direction direction, bool for_many_calls,
                at::Tensor scale = {});

  /// Packs the weights as that shape needs them, unless that has been done. If they are for many
  /// calls and not depthwise, that shape never reads the given ones again.
  void prepare(const Geometry& geometry) const;

  /// `finish` may have an addend only for gathering. The result is written to `output` if that is
  /// given, which a Grid must be able to describe, and which may be the addend.
  at::Tensor apply(const at::Tensor& input, const Geometry& geometry, const Finish& finish,
                   at::Tensor output = {}) const;

 private:
  Weights weights(const std::vector<Triple>& places, Direction direction) const;
  const WinogradFilter& winograd_for(const Geometry& geometry, const Tiling& tiling) const;

  at::Tensor weight_, scale_;
  Direction direction_;
  bool for_many_calls_;
  mutable std::mutex mutex_;
  mutable std::vector<Filter> direct_;
  mutable std::array<std::optional<WinogradFilter>, 2> winograd_;  ///< For small and large maps.
};

}  // namespace toolkit::kernels
