#include "tiles.hpp"

namespace box_planner {
namespace {

const std::string kTileSize = "filters.merge_tiles.tile_size";

/// Objects of fewer pixels at the input get tiles, in which they are to have twice as many.
constexpr double kTooFewPixels = 8;
/// An image's side is to have at least this many pixels and tiles, and at most that many tiles.
constexpr double kLeastImageSide = 1024;
constexpr double kLeastAcross = 2;
constexpr double kMostAcross = 16;

}  // namespace

Tiles plan_tiles(const common::Situation& situation, const common::Plan& plan, Survey& survey,
                 double side) {
  const double own = std::sqrt(survey.pixels);
  const double shown = survey.small_side * side;
  double tile = situation.value(kTileSize).as_or(0.0);
  if (!situation.is_given("filters.merge_tiles")) {
    tile =
        32 * std::ceil(std::max({own * shown / (2 * kTooFewPixels), side, own / kMostAcross}) / 32);
    if (shown >= kTooFewPixels || own < kLeastImageSide || own < kLeastAcross * tile) return {};
    plan.set(kTileSize, std::llround(tile));
    plan.because("filters.merge_tiles", "In a whole image, the small objects would be only ",
                 std::round(10 * shown) / 10, " pixels across.");
  }
  if (tile <= 0 || tile >= own) return {};
  const double across = own / tile;
  for (double& object : survey.sides) object = std::min(object * across, 1.0);
  survey.small_side *= across;
  // Objects cluster, and a tile is mostly placed where they are.
  for (double& count : survey.counts)
    count = std::ceil(count * std::min(4 / (across * across), 1.0));
  survey.pixels = tile * tile;
  survey.aspect = survey.distortion = 1;
  return {std::llround(tile), 1 + std::pow(std::ceil(1.25 * across), 2)};
}

void plan_tile_crop(const common::Situation& situation, const common::Plan& plan,
                    const Tiles& tiles) {
  if (tiles.size == 0) return;
  const bool has_mosaic =
      situation.value("transforms.mosaic") || !situation.is_given("transforms.crop");
  plan.set("transforms.tile_crop.when", "train");
  plan.set("transforms.tile_crop.before", has_mosaic ? "mosaic" : "crop");
  plan.set("transforms.tile_crop.size", tiles.size);
  plan.because("transforms.tile_crop", "Training sees the tiles that prediction will.");
}

}  // namespace box_planner
