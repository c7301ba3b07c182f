// Labels on pictures.
#pragma once

#include <cmath>
#include <string>

#include <opencv2/imgproc.hpp>

namespace common {

/// Bright, with hues a golden angle apart, so that neighbouring numbers differ most.
inline cv::Scalar color_of(int64_t number) {
  const double hue = std::fmod(static_cast<double>(number) * 137.5 + 50, 360);
  cv::Mat pixel(1, 1, CV_8UC3, cv::Scalar(hue / 2, 170, 255));
  cv::cvtColor(pixel, pixel, cv::COLOR_HSV2BGR);
  return cv::mean(pixel);
}

/// By how much lines and letters are enlarged on a large picture.
inline double zoom_of(const cv::Mat& picture) {
  return std::max(1.0, std::max(picture.cols, picture.rows) / 800.0);
}

/// A tag above a box's corner, moved as far as it must be to stay in the picture.
inline void draw_tag(cv::Mat& picture, cv::Point corner, const std::string& text,
                     const cv::Scalar& color) {
  constexpr int kFont = cv::FONT_HERSHEY_SIMPLEX;
  const double font_scale = 0.4 * zoom_of(picture);
  const int stroke = std::max(1, cvRound(zoom_of(picture) * 0.8));
  int descent = 0;
  const cv::Size letters = cv::getTextSize(text, kFont, font_scale, stroke, &descent);
  cv::Rect tag(corner, letters + cv::Size(4, descent + 2));
  tag.x = std::max(0, std::min(tag.x, picture.cols - tag.width));
  tag.y = std::max(0, tag.y - tag.height);
  cv::rectangle(picture, tag, color, cv::FILLED);
  cv::putText(picture, text, tag.tl() + cv::Point(2, letters.height + 2), kFont, font_scale,
              cv::Scalar::all(0), stroke, cv::LINE_AA);
}

}  // namespace common
