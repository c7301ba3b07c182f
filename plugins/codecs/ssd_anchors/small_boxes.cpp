#include "small_boxes.hpp"

#include <cmath>
#include <iomanip>

namespace ssd {
namespace {

constexpr double kTolerated = 0.01;
/// Anchors of fewer strides than this lie too far apart to overlap most boxes of their size.
constexpr double kStridesPerSide = 2;
constexpr double kLargestInput = 1024;
constexpr double kInputMultiple = 32;

/// Evenly spaced in their logarithms.
std::string scales_between(double first, double last, size_t count) {
  std::ostringstream text;
  text << std::setprecision(2);
  for (size_t i = 0; i < count; ++i) {
    const double share = static_cast<double>(i) / std::max(static_cast<double>(count) - 1, 1.0);
    text << (i == 0 ? "" : ",") << first * std::pow(last / first, share);
  }
  return text.str();
}

}  // namespace

std::vector<std::string> advise_on_small_boxes(const std::vector<tk::Box>& boxes,
                                               const std::vector<Grid>& grids, tk::Size input,
                                               double match_iou) {
  // A side is that of the square of the same area.
  const auto side_of = [](const tk::Box& box) { return std::sqrt(box.area()); };
  std::vector<double> sides(boxes.size());
  std::ranges::transform(boxes, sides.begin(), side_of);
  std::ranges::sort(sides);
  const double anchor = side_of(std::ranges::min(make_anchors(grids, input), {}, side_of));
  const double least = anchor * std::sqrt(match_iou);
  const auto small = std::ranges::upper_bound(sides, least) - sides.begin();
  const auto count = static_cast<double>(sides.size());
  if (small == 0 || static_cast<double>(small) < kTolerated * count) return {};

  // The first anchors just reach all boxes but the rarest, on an input that is large enough.
  const auto unit = static_cast<double>(std::min(input.height, input.width));
  const double rare = sides[static_cast<size_t>(kTolerated / 2 * count)];
  const double wanted = std::min(0.9 * rare / std::sqrt(match_iou), anchor);
  const double stride =
      static_cast<double>(input.width) / static_cast<double>(grids[0].cells.width);
  const double longer = static_cast<double>(std::max(input.height, input.width));
  const double growth =
      std::clamp(kStridesPerSide * stride / wanted, 1.0, std::max(kLargestInput / longer, 1.0));
  const auto grown = [&](int64_t pixels) {
    const double multiples =
        std::ceil(static_cast<double>(pixels) * growth / kInputMultiple - 1e-9);
    return std::llround(multiples * kInputMultiple);
  };
  const double first = std::max({wanted / unit, stride / (unit * growth), 0.001});
  const double last = std::clamp(sides.back() / unit, first, std::max(first, 0.95));
  const std::string size =
      growth == 1 ? ""
                  : tk::concat(" --set input_size=", grown(input.height), ",", grown(input.width));
  return {tk::concat(small, " of the ", sides.size(),
                     " boxes that were read are too small for any anchor: in an ", "input of ",
                     input.width, "x", input.height, " they are under ", std::ceil(least),
                     " pixels across, and the smallest anchor has ", std::round(anchor),
                     "; they will be learnt poorly, so try", size,
                     " --set codec.scales=", scales_between(first, last, grids.size()))};
}

}  // namespace ssd
