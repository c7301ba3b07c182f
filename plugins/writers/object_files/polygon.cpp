#include "polygon.hpp"

#include "common/instances/mask_image.hpp"

namespace object_files {
namespace {

/// A contour runs through the centres of the outermost pixels. With smaller ones, it encloses those
/// of the mask's own.
constexpr double kFineSteps = 2;
/// In fine steps; enough to smooth the stairs of a diagonal edge.
constexpr double kTolerance = 1;

}  // namespace

std::vector<cv::Point2d> polygon_of(const tk::ObjectMask& mask) {
  common::Contour joined;
  for (const common::Contour& contour :
       common::contours_of(mask.moved({kFineSteps, kFineSteps}), cv::RETR_LIST)) {
    common::Contour part;
    cv::approxPolyDP(contour, part, kTolerance, /*closed=*/true);
    if (part.size() < 4) part = contour;
    if (joined.empty()) {
      joined = part;
      continue;
    }
    const auto nearest = std::ranges::min_element(
        joined, {}, [&](cv::Point own) { return cv::norm(own - part[0]); });
    part.insert(part.end(), {part[0], *nearest});
    joined.insert(nearest + 1, part.begin(), part.end());
  }
  std::vector<cv::Point2d> polygon;
  for (const cv::Point point : joined)
    polygon.emplace_back((point.x + 0.5) / kFineSteps, (point.y + 0.5) / kFineSteps);
  return polygon;
}

}  // namespace object_files
