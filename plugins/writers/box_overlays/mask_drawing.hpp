// Objects' masks on a picture.
#pragma once

#include <opencv2/imgproc.hpp>

#include "common/instances/mask_image.hpp"

namespace box_overlays {

/// The mask must lie within the picture.
inline void tint(cv::Mat& picture, const tk::ObjectMask& mask, const cv::Scalar& color) {
  constexpr double kOpacity = 0.4;
  for (const tk::Run& run : mask.runs) {
    for (cv::Vec3b& pixel : std::span(picture.ptr<cv::Vec3b>(run.y, run.x0), run.x1 - run.x0)) {
      for (int c = 0; c < 3; ++c)
        pixel[c] = cv::saturate_cast<uint8_t>(pixel[c] + kOpacity * (color[c] - pixel[c]));
    }
  }
}

inline void draw_outline(cv::Mat& picture, const tk::ObjectMask& mask, const cv::Scalar& color,
                         int thickness) {
  cv::polylines(picture, common::contours_of(mask, cv::RETR_LIST), true, color, thickness,
                cv::LINE_AA);
}

}  // namespace box_overlays
