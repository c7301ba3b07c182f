#pragma once

#include <optional>
#include <span>
#include <vector>

#include "host/kernels/direct.hpp"
#include "host/kernels/winograd.hpp"

namespace toolkit::kernels {

/// A convolution gathers from its near side to its far side. Its gradient spreads the other way,
/// and a transposed convolution swaps the two.
enum class Direction : uint8_t { kGather, kSpread };

inline Direction opposite(Direction direction) {
  return direction == Direction::kGather ? Direction::kSpread : Direction::kGather;
}

/// A Stencil, and for each of its taps the place in the kernel.
struct Phase {
  Stencil stencil;
  std::vector<Triple> kernel_places;
};

/// The shape of one convolution, and from that the way to compute it.
struct Geometry {
  int64_t batch;
  Triple near, far;
  int64_t near_channels, far_channels;
  Triple kernel, stride, padding, dilation;
  bool depthwise = false;
  /// Whether products of gathered inputs are in bfloat16, which needs `multiplies_pairs()`.
  bool paired = false;

  /// Of the tensor, of that rank, that one direction writes.
  std::vector<int64_t> sizes(Direction direction, int64_t rank) const;

  /// One phase for gathering. Spreading has one for each remainder of the stride, so that no zero
  /// between the strides is multiplied. Their number and places do not depend on `near` or `far`.
  std::vector<Phase> phases(Direction direction) const;

  /// Given if Winograd's way is the quicker, by a fixed rule. `kept` says that the transformed
  /// weights come for free.
  std::optional<Tiling> tiling(Direction direction, bool kept) const;
  /// The kernel's places in the order of a WinogradFilter.
  std::vector<Triple> winograd_places(Direction direction) const;
};

}  // namespace toolkit::kernels
