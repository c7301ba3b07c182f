// Convolutions of 3x3 and 3x3x3 at stride 1 with a quarter of the multiplications.
//
// Height and width are transformed. A volume's three taps in depth join the channels in the sum of
// the matrix product: transforming depth too would halve the multiplications again, but the filters
// and tiles would then outgrow the cache.
#pragma once

#include "host/kernels/filter.hpp"
#include "host/kernels/grid.hpp"

namespace toolkit::kernels {

/// Which inputs make which outputs. A slot is one tile in one slice, and one row of each product.
/// The slices of a tile have neighbouring slots, so a row of `layers` slots holds all of the taps.
class Tiling {
 public:
  /// `layers` is the filter's depth. The padding in depth is less than that.
  Tiling(int64_t batch, const Triple& input, const Triple& output, const Triple& padding,
         int64_t layers);

  int64_t layers() const { return layers_; }
  int64_t slots() const { return batch_ * down_ * across_ * period_; }
  /// Empty in the padding, and past the last slot.
  Tile input(int64_t slot) const { return tile(slot, input_, padding_, kTileIn); }
  /// Empty for the slots that only keep two tiles apart.
  Tile output(int64_t slot) const { return tile(slot, output_, {}, kTileOut); }

 private:
  Tile tile(int64_t slot, const Triple& size, const Triple& padding, int side) const;

  int64_t batch_;
  Triple input_, output_, padding_;
  int64_t layers_;
  int64_t down_, across_, period_;
};

class Block;

/// Weights whose taps are ordered by height, width and then depth.
class WinogradFilter {
 public:
  /// Transformed weights take four times the memory, and pay only if they are read several times.
  /// Otherwise each piece is transformed just before its use.
  WinogradFilter(const Weights& weights, const Tiling& tiling, bool for_many_calls);

  void convolve(const Grid& input, const Tiling& tiling, const Grid& output,
                const Finish& finish) const;

 private:
  struct Room;
  void convolve_panel(const Block& block, const Panel& panel, const Room& room, const Grid& output,
                      const Finish& finish) const;

  int64_t depth_;
  bool transformed_;
  int64_t step_;  ///< The depth of one product.
  Filter filter_;
};

/// The taps of `result` are ordered as for a WinogradFilter.
void winograd_weight_gradient(const Grid& input, const Tiling& tiling, const Grid& gradient,
                              const Weights& result);

}  // namespace toolkit::kernels
