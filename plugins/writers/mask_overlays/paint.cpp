#include "paint.hpp"

#include <set>

#include <opencv2/imgproc.hpp>

#include "common/masks/labels.hpp"

namespace overlays {
namespace {

constexpr double kFontScale = 0.45;
constexpr int kLineHeight = 20;

/// Green, and then hues a golden angle apart, so that neighbours differ.
cv::Scalar color_of(int id) {
  cv::Mat pixel(1, 1, CV_8UC3, cv::Scalar(id * 69 % 180, id == 1 ? 255 : 200, 255));
  cv::cvtColor(pixel, pixel, cv::COLOR_HSV2BGR);
  return pixel.at<cv::Vec3b>(0);
}

std::set<int> classes_in(const cv::Mat& labels) {
  std::array<bool, 256> present{};
  for (const uint8_t id : cv::Mat_<uint8_t>(labels)) present[id] = true;
  std::set<int> ids;
  for (int id = 1; id < common::kIgnored; ++id) {
    if (present[id]) ids.insert(id);
  }
  return ids;
}

void outline(cv::Mat& picture, const cv::Mat& region, const cv::Scalar& color) {
  std::vector<std::vector<cv::Point>> contours;
  cv::findContours(region, contours, cv::RETR_LIST, cv::CHAIN_APPROX_SIMPLE);
  cv::drawContours(picture, contours, -1, color,
                   std::max(1, std::max(picture.cols, picture.rows) / 300), cv::LINE_AA);
}

}  // namespace

void paint(cv::Mat& picture, const cv::Mat& labels, const cv::Mat& truth) {
  cv::Mat(picture * 0.4).copyTo(picture, (truth.empty() ? labels : truth) == common::kIgnored);
  for (const int id : classes_in(labels)) {
    const cv::Mat region = labels == id;
    cv::Mat(picture * 0.7 + color_of(id) * 0.3).copyTo(picture, region);
    outline(picture, region, color_of(id));
  }
  if (truth.empty()) return;
  for (const int id : classes_in(truth)) outline(picture, truth == id, cv::Scalar::all(255));
}

void caption(cv::Mat& picture, const std::string& text, cv::Point baseline,
             const cv::Scalar& color) {
  cv::putText(picture, text, baseline, cv::FONT_HERSHEY_SIMPLEX, kFontScale, color, 1, cv::LINE_AA);
}

cv::Mat with_legend(const cv::Mat& picture, const std::vector<std::string>& classes,
                    const std::vector<cv::Mat>& labels) {
  constexpr int kGap = 12;
  std::set<int> shown;
  for (const cv::Mat& plane : labels) shown.merge(classes_in(plane));
  cv::Mat result = picture.clone();
  int x = picture.cols;
  for (const int id : shown) {
    const std::string& name = classes.at(id - 1);
    const int width = cv::getTextSize(name, cv::FONT_HERSHEY_SIMPLEX, kFontScale, 1, nullptr).width;
    if (x + width > picture.cols) {
      result.push_back(cv::Mat(cv::Mat::zeros(kLineHeight, picture.cols, CV_8UC3)));
      x = kGap / 2;
    }
    caption(result, name, {x, result.rows - 6}, color_of(id));
    x += width + kGap;
  }
  return result;
}

}  // namespace overlays
