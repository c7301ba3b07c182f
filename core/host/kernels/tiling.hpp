#pragma once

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

}  // namespace toolkit::kernels
