// Convolutions of 3x3 and 3x3x3 at stride 1 with a quarter of the multiplications.
//
// Height and width are transformed. A volume's three taps in depth join the channels in the sum of
// the matrix product: transforming depth too would halve the multiplications again, but the filters
// and tiles would then outgrow the cache.
#pragma once

#include "host/kernels/filter.hpp"
#include "host/kernels/tiling.hpp"

namespace toolkit::kernels {

class Block;

/// Weights whose taps are ordered by height, width and then depth. Unless it is for many calls,
/// they must outlive this.
class WinogradFilter {
 public:
  /// Transformed weights take four times the memory, and pay only if they are read several times.
  /// Otherwise each piece is transformed just before its use.
  static bool is_transformed_once(int64_t outputs, const Tiling& tiling, bool for_many_calls);

  /// If it is for many calls, it serves any tiling for which that is the same.
  WinogradFilter(const Weights& weights, const Tiling& tiling, bool for_many_calls);

  void convolve(const Grid& input, const Tiling& tiling, const Grid& output,
                const Finish& finish) const;

 private:
  struct Room;
  void convolve_panel(const Block& block, const Panel& panel, const Room& room, const Grid& output,
                      const Finish& finish) const;
  /// Transforms some rows of a panel, by way of `room`.
  void transform(const Panel& panel, Range rows, const Buffer& room, Rows points) const;

  Weights weights_;
  int64_t depth_;
  bool transformed_;
  int64_t step_;  ///< The depth of one product.
  Filter points_;
  std::optional<Filter> taps_;  ///< If it is for many calls, but not transformed.
};

/// The taps of `result` are ordered as for a WinogradFilter.
void winograd_weight_gradient(const Grid& input, const Tiling& tiling, const Grid& gradient,
                              const Weights& result);

}  // namespace toolkit::kernels
