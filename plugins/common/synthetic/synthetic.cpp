#include "common/synthetic/synthetic.hpp"

#include <opencv2/imgproc.hpp>

#include "common/images/opencv.hpp"
#include "common/instances/label_images.hpp"
#include "toolkit/sdk/random.hpp"

namespace common {
namespace {

constexpr int kMostObjects = 4;
constexpr int kClutter = 30;

class Painter {
 public:
  /// Objects' boxes share at most `overlap` of the smaller one.
  Painter(int size, double overlap)
      : size_(size), overlap_(overlap), mask_(cv::Mat::zeros(size, size, CV_8U)) {
    cv::Mat corners(4, 4, CV_8UC3);
    for (auto& corner : cv::Mat_<cv::Vec3b>(corners)) corner = color(between(0, 179), 60, 160);
    cv::resize(corners, picture_, {size, size}, 0, 0, cv::INTER_LINEAR);
    for (int i = 0; i < kClutter; ++i) add_clutter();
    const int count = between(1, kMostObjects);
    for (int attempt = 0; attempt < 100 && std::ssize(objects_) < count; ++attempt) try_object();
  }

  Scene scene() const {
    const auto mask = tk::Tensor::create<uint8_t>({1, size_, size_});
    cv::Mat(cv::min(mask_, 1)).copyTo(planes(mask).at(0));
    Scene scene{from_bgr(picture_), mask.tensor(), objects_, {}};
    scene.masks.resize(objects_.size());
    for (auto& [number, own] : masks_by_value<uint8_t>({mask_.data, mask_.total()}, size_))
      scene.masks[number - 1] = std::move(own);
    return scene;
  }

 private:
  /// Both ends included.
  int between(int low, int high) { return low + static_cast<int>(random_.below(high - low + 1)); }

  /// Up to 60 below that saturation and value. OpenCV's hues run from 0 to 179.
  cv::Vec3b color(int hue, int saturation, int value) {
    const int drawn_saturation = between(saturation - 60, saturation);
    const int drawn_value = between(value - 60, value);
    cv::Mat pixel(1, 1, CV_8UC3, cv::Scalar(hue % 180, drawn_saturation, drawn_value));
    cv::cvtColor(pixel, pixel, cv::COLOR_HSV2BGR);
    return pixel.at<cv::Vec3b>(0);
  }

  cv::Point point() { return {between(0, size_ - 1), between(0, size_ - 1)}; }

  /// Lines and dots in the objects' own colours.
  void add_clutter() {
    const cv::Scalar ink = color(between(0, 179), 200, 220);
    const cv::Point start = point();
    const int thickness = between(1, std::max(1, size_ / 100));
    if (random_.chance(0.5)) {
      cv::line(picture_, start, (start + point()) / 2, ink, thickness, cv::LINE_AA);
    } else {
      cv::circle(picture_, start, 2 * thickness, ink, cv::FILLED, cv::LINE_AA);
    }
  }

  /// Adds an object, unless it would hide much of another.
  void try_object() {
    const int side = between(size_ / 5, size_ / 2);
    const int width = between(side * 3 / 4, side * 5 / 4);
    const int height = between(side * 3 / 4, side * 5 / 4);
    const cv::Rect place{between(0, size_ - width), between(0, size_ - height), width, height};
    const cv::Rect2d exact = place;
    const tk::Box box{exact.x, exact.y, exact.br().x, exact.br().y};
    for (const Object& other : objects_) {
      if (intersection(box, other.box).area() > overlap_ * std::min(box.area(), other.box.area()))
        return;
    }
    const int label = between(0, 2);
    draw(label, place, color(label * 60 + between(0, 40), 240, 255));
    objects_.push_back({.box = box, .label = label, .area = box.area()});
  }

  void draw(int label, const cv::Rect& place, const cv::Scalar& ink) {
    const cv::Point last = place.br() - cv::Point(1, 1);
    cv::Mat shape = cv::Mat::zeros(size_, size_, CV_8U);
    if (label == 0) {
      const cv::Point2f center = cv::Point2f(place.tl() + last) / 2;
      cv::ellipse(shape, {center, cv::Size2f(last - place.tl()), 0}, 1, cv::FILLED);
    } else if (label == 1) {
      cv::rectangle(shape, place, 1, cv::FILLED);
    } else {
      const std::vector<cv::Point> corners{
          {between(place.x, last.x), place.y}, {place.x, last.y}, last};
      cv::fillConvexPoly(shape, corners, 1);
    }
    picture_.setTo(ink, shape);
    mask_.setTo(static_cast<double>(objects_.size() + 1), shape);
  }

  int size_;
  double overlap_;
  cv::Mat mask_;  ///< The number of the object on top, from 1.
  tk::Random random_;
  cv::Mat picture_;
  std::vector<Object> objects_;
};

}  // namespace

SyntheticDataset::SyntheticDataset(const tk::Setup& setup, const std::vector<std::string>& classes)
    : GeneratedDataset(setup, classes, 3) {
  disable_opencv_threads();
}

Scene SyntheticDataset::draw(double overlap) const { return Painter(size(), overlap).scene(); }

}  // namespace common
