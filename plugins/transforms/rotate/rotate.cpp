#include <numbers>

#include <opencv2/imgproc.hpp>

#include "common/images/opencv.hpp"
#include "toolkit/sdk.hpp"
#include "toolkit/sdk/geometry.hpp"

namespace {

class Rotate {
 public:
  explicit Rotate(const tk::Setup& setup)
      : degrees_(setup.options["degrees"].as<double>()),
        zoom_(setup.options["zoom"].as<double>()),
        shift_(setup.options["shift"].as<double>()),
        chance_(setup.options["chance"].as<double>()) {
    common::disable_opencv_threads();
  }

  void apply(tk::Record sample, const tk::Sink& emit) const {
    tk::Random random;
    if ((degrees_ > 0 || zoom_ > 1 || shift_ > 0) && random.chance(chance_)) {
      warp(sample, {.angle = random.uniform(-degrees_, degrees_) * std::numbers::pi / 180,
                    .scale = std::pow(zoom_, random.uniform(-1.0, 1.0)),
                    .shift_x = random.uniform(-shift_, shift_),
                    .shift_y = random.uniform(-shift_, shift_)});
    }
    emit(sample);
  }

 private:
  struct Motion {
    double angle;
    double scale;
    /// As shares of the width and the height.
    double shift_x;
    double shift_y;
  };

  /// From the result's coordinates to the original's, where the first pixel's corner is at
  /// (`corner`, `corner`).
  static tk::Affine to_original(const Motion& motion, tk::Size size, double corner) {
    const auto width = static_cast<double>(size.width);
    const auto height = static_cast<double>(size.height);
    const double x = width / 2 + corner;
    const double y = height / 2 + corner;
    const double cos = std::cos(motion.angle) / motion.scale;
    const double sin = std::sin(motion.angle) / motion.scale;
    return {cos, -sin, x - cos * x + sin * y + motion.shift_x * width,
            sin, cos,  y - sin * x - cos * y + motion.shift_y * height};
  }

  static void warp(tk::Record& sample, const Motion& motion) {
    const tk::Size size = tk::image_size(sample);
    // OpenCV puts whole coordinates at pixels' centres.
    const cv::Matx23d matrix(to_original(motion, size, -0.5).data());
    for (tk::Field& field : sample.fields()) {
      if (field.role == TK_ROLE_BOXES || field.role == TK_ROLE_KEYPOINTS) {
        throw tk::BadInput("it turns only images and masks, and the sample has '", field.name, "'");
      }
      if (!tk::is_dense(field)) continue;
      const int interpolation = tk::holds_classes(field) ? cv::INTER_NEAREST : cv::INTER_LINEAR;
      field.tensor = common::map_planes(field.tensor, size, [&](const cv::Mat& from, cv::Mat& to) {
        cv::warpAffine(from, to, matrix, to.size(), interpolation | cv::WARP_INVERSE_MAP);
      });
      sample.set(field);
    }
    tk::extend_to_source(sample, to_original(motion, size, 0));
  }

  double degrees_;
  double zoom_;
  double shift_;
  double chance_;
};

}  // namespace

TK_PLUGIN(tk::transform<Rotate>("rotate"))
