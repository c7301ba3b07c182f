// Between objects' masks and OpenCV's images.
#pragma once

#include <opencv2/imgproc.hpp>

#include "toolkit/sdk/object_masks.hpp"

namespace common {

using Contour = std::vector<cv::Point>;

/// 1 on the mask, in an image of its bounds.
inline cv::Mat image_of(const tk::ObjectMask& mask) {
  const tk::Box bounds = mask.bounds();
  cv::Mat image = cv::Mat::zeros(cvRound(bounds.height()), cvRound(bounds.width()), CV_8U);
  for (const tk::Run& run : mask.runs)
    std::fill_n(image.ptr(run.y - cvRound(bounds.y0), run.x0 - cvRound(bounds.x0)), run.x1 - run.x0,
                1);
  return image;
}

/// Through the mask's outermost pixels. `mode` is one of cv::RetrievalModes.
inline std::vector<Contour> contours_of(const tk::ObjectMask& mask, int mode) {
  std::vector<Contour> contours;
  if (mask.empty()) return contours;
  const tk::Box bounds = mask.bounds();
  cv::findContours(image_of(mask), contours, mode, cv::CHAIN_APPROX_SIMPLE,
                   {cvRound(bounds.x0), cvRound(bounds.y0)});
  return contours;
}

}  // namespace common
