#include "host/kernels/geometry.hpp"

#include <algorithm>
#include <limits>

namespace toolkit::kernels {
namespace {

/// With fewer channels, the transforms cost more than the products save.
constexpr int64_t kWinogradChannels = 8;
/// What it costs to transform weights, or only to read transformed ones, in rows of a product.
constexpr int64_t kTransformRows = 24;
constexpr int64_t kReadRows = 14;

std::vector<Triple> places_in(const Triple& size) {
  std::vector<Triple> places;
  places.reserve(size[0] * size[1] * size[2]);
  for (int64_t index = 0; index < size[0] * size[1] * size[2]; ++index)
    places.push_back({index / (size[1] * size[2]), index / size[2] % size[1], index % size[2]});
  return places;
}

Phase gathering(const Geometry& shape) {
  Phase phase{{.size = shape.far, .taps = {}, .input_stride = shape.stride},
              places_in(shape.kernel)};
  for (Triple tap : phase.kernel_places) {
    for (size_t axis = 0; axis < 3; ++axis)
      tap[axis] = tap[axis] * shape.dilation[axis] - shape.padding[axis];
    phase.stencil.taps.push_back(tap);
  }
  return phase;
}

Phase spreading(const Geometry& shape, const Triple& remainder) {
  Phase phase{{.size = {}, .taps = {}, .output_stride = shape.stride, .output_offset = remainder},
              {}};
  for (size_t axis = 0; axis < 3; ++axis)
    phase.stencil.size[axis] = divide_up(shape.near[axis] - remainder[axis], shape.stride[axis]);
  std::vector<Triple> places = places_in(shape.kernel);
  std::ranges::reverse(places);  // So that the taps ascend, and neighbours are copied together.
  for (const Triple& place : places) {
    Triple tap{};
    bool meets = true;
    for (size_t axis = 0; axis < 3; ++axis) {
      const int64_t reach =
          remainder[axis] + shape.padding[axis] - place[axis] * shape.dilation[axis];
      meets = meets && reach % shape.stride[axis] == 0;
      tap[axis] = reach / shape.stride[axis];
    }
    if (!meets) continue;
    phase.stencil.taps.push_back(tap);
    phase.kernel_places.push_back(place);
  }
  return phase;
}

}  // namespace

std::vector<int64_t> Geometry::sizes(Direction direction, int64_t rank) const {
  const bool gathers = direction == Direction::kGather;
  const Triple& size = gathers ? far : near;
  std::vector<int64_t> all{batch, gathers ? far_channels : near_channels};
  all.insert(all.end(), size.end() - (rank - 2), size.end());
  return all;
}

std::vector<Phase> Geometry::phases(Direction direction) const {
  if (direction == Direction::kGather) return {gathering(*this)};
  std::vector<Phase> all;
  for (const Triple& remainder : places_in(stride)) all.push_back(spreading(*this, remainder));
  return all;
}

std::optional<Tiling> Geometry::tiling(Direction direction, bool kept) const {
  constexpr Triple kOnes{1, 1, 1};
  Triple rest{};
  for (size_t axis = 0; axis < 3; ++axis) rest[axis] = kernel[axis] - 1 - padding[axis];
  if (depthwise || kernel[0] > 3 || kernel[1] != 3 || kernel[2] != 3 || stride != kOnes ||
      dilation != kOnes || std::ranges::min(rest) < 0 ||
      std::min(near_channels, far_channels) < kWinogradChannels) {
    return std::nullopt;
  }
  const Tiling tiles = direction == Direction::kGather
                           ? Tiling(batch, near, far, padding, kernel[0])
                           : Tiling(batch, far, near, rest, kernel[0]);
  const int64_t products = kPoints * (tiles.slots() + (kept ? kReadRows : kTransformRows));
  const int64_t direct = 9 * batch * far[0] * far[1] * far[2];
  if (products >= direct || tiles.slots() > std::numeric_limits<int32_t>::max())
    return std::nullopt;
  return tiles;
}

std::vector<Triple> Geometry::winograd_places(Direction direction) const {
  std::vector<Triple> places = places_in({kernel[1], kernel[2], kernel[0]});
  for (Triple& place : places) place = {place[2], place[0], place[1]};
  if (direction == Direction::kSpread) std::ranges::reverse(places);
  return places;
}

}  // namespace toolkit::kernels
