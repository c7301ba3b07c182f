#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "toolkit/sdk/geometry.hpp"

namespace ssd {

/// The anchors of one cell, in order.
enum class Shapes : uint8_t {
  /// The square of the level's scale; a wide and a tall box for each ratio 2, 3, ...; and the
  /// square between its scale and the next level's, which after the last level is 1.
  kRatios,
  /// Three: the square of `small_scale`, and the wide and the tall box of ratio 2.
  kSmall,
  /// Six: square, wide and tall boxes of ratio 2, each at the scale and half an octave above it.
  kOctaves,
};

/// One feature map's anchors.
struct Grid {
  tk::Size cells;
  int64_t anchors = 0;  ///< In each cell.
  double scale = 0;     ///< As a share of the input's shorter side.
  double step = 0;      ///< Pixels between centres; 0 spreads the cells over the input.
  Shapes shapes = Shapes::kRatios;
  double small_scale = 0;
  int64_t unit = 0;  ///< If not 0, the pixels that scales are shares of, whatever the input.
};

/// In input pixels and unclipped, in the order level, row, column, anchor.
std::vector<tk::Box> make_anchors(const std::vector<Grid>& grids, tk::Size input);

constexpr int64_t kBackground = -1;

/// For each anchor, the index of its box or kBackground. An anchor takes the box that it overlaps
/// most, if by more than `threshold`. Besides, each box in turn is given its best anchor among
/// those that no earlier box was given, so that none goes without.
std::vector<int64_t> match(const std::vector<tk::Box>& anchors, const std::vector<tk::Box>& boxes,
                           double threshold);

/// A box relative to an anchor, in the network's order: y, x, height, width.
using Offsets = std::array<double, 4>;
Offsets encode(const tk::Box& box, const tk::Box& anchor);

/// [N, 4]: each one's centre, width and height.
tk::Tensor anchor_table(const std::vector<tk::Box>& anchors);
/// From offsets [B, N, 4] and their rows of that table to boxes [B, N, 4] within the input.
tk::Tensor decode(const tk::Tensor& offsets, const tk::Tensor& anchors, tk::Size input);

}  // namespace ssd
