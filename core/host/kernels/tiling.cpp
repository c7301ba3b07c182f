#include "host/kernels/tiling.hpp"

#include <algorithm>
#include <utility>

#include "host/kernels/work.hpp"

namespace toolkit::kernels {

Tiling::Tiling(int64_t batch, const Triple& input, const Triple& output, const Triple& padding,
               int64_t layers)
    : batch_(batch),
      input_(input),
      output_(output),
      padding_(padding),
      layers_(layers),
      down_(divide_up(output[1], kTileOut)),
      across_(divide_up(output[2], kTileOut)),
      // The padding before one tile's slices is also the padding after the previous tile's.
      period_(std::max(output[0], input[0] + padding[0])) {}

Tile Tiling::tile(int64_t slot, const Triple& size, const Triple& padding, int side) const {
  // Division is much quicker on 32 bits.
  auto rest = static_cast<uint32_t>(slot);
  const auto next_digit = [&rest](uint32_t base) -> int64_t {
    return std::exchange(rest, rest / base) % base;
  };
  const int64_t z = next_digit(period_) - padding[0];
  const int64_t x = next_digit(across_) * kTileOut - padding[2];
  const int64_t y = next_digit(down_) * kTileOut - padding[1];
  const int64_t sample = rest;
  if (sample >= batch_ || z < 0 || z >= size[0]) return {};
  const auto within = [side](int64_t at) {
    return static_cast<int>(std::clamp<int64_t>(at, 0, side));
  };
  return {.origin = ((sample * size[0] + z) * size[1] + y) * size[2] + x,
          .width = size[2],
          .top = within(-y),
          .bottom = within(size[1] - y),
          .left = within(-x),
          .right = within(size[2] - x)};
}

}  // namespace toolkit::kernels
