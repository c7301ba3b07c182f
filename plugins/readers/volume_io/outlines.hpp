#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace volume_io {

/// Its corners as (x, y), in pixel indices: the first pixel's centre is (0, 0).
using Outline = std::vector<std::array<double, 2>>;

/// One polygon for each 4-connected region of pixels that are not 0. Readers of contours follow
/// different rules, and these polygons give the same pixels under all of the usual ones:
///
/// - They run along the pixels' edges, so they hold exactly the centres of the region. They lie a
///   fiftieth of a pixel inside those, so corners that are rounded to pixels stay in the region.
/// - Each hole is joined to the outside by a keyhole of no width, so no polygon covers another, and
///   it does not matter whether a reader unites them or takes the even-odd rule.
std::vector<Outline> outlines_of(const std::vector<uint8_t>& pixels, int64_t width);

}  // namespace volume_io
