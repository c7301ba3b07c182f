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
        chance_(setup.options["chance"].as<double>()) {
    common::disable_opencv_threads();
  }

  void apply(tk::Record sample, const tk::Sink& emit) const {
    tk::Random random;
    if (degrees_ > 0 && random.chance(chance_)) {
      turn(sample, random.uniform(-degrees_, degrees_) * std::numbers::pi / 180);
    }
    emit(sample);
  }

 private:
  /// From the result's coordinates to the original's, about (x, y).
  static tk::Affine about(double x, double y, double angle) {
    const double cos = std::cos(angle);
    const double sin = std::sin(angle);
    return {cos, -sin, x - cos * x + sin * y, sin, cos, y - sin * x - cos * y};
  }

  static void turn(tk::Record& sample, double angle) {
    const tk::Size size = tk::image_size(sample);
    const double x = static_cast<double>(size.width) / 2;
    const double y = static_cast<double>(size.height) / 2;
    // OpenCV puts whole coordinates at pixels' centres.
    const cv::Matx23d matrix(about(x - 0.5, y - 0.5, angle).data());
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
    tk::extend_to_source(sample, about(x, y, angle));
  }

  double degrees_;
  double chance_;
};

}  // namespace

TK_PLUGIN(tk::transform<Rotate>("rotate"))
