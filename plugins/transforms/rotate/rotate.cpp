#include <numbers>

#include <opencv2/imgproc.hpp>

#include "common/images/opencv.hpp"
#include "common/instances/object_masks.hpp"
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

  /// A turned object's box is that of its mask. One without a mask is taken to fill its box.
  static void warp_objects(tk::Record& sample, const tk::Affine& to_former, tk::Size size) {
    std::vector<tk::Box> boxes = tk::to_boxes(sample["boxes"]);
    const std::vector<tk::ObjectMask> former = common::masks_of(sample, std::ssize(boxes));
    tk::change_object_masks(
        sample, [&](const tk::ObjectMask& mask) { return mask.warped(to_former, size); });
    const std::vector<tk::ObjectMask> turned = common::masks_of(sample, std::ssize(boxes));
    std::vector<int64_t> kept;
    for (int64_t i = 0; i < std::ssize(boxes); ++i) {
      boxes[i] = former[i].empty() ? common::filled(boxes[i]).warped(to_former, size).bounds()
                                   : turned[i].bounds();
      if (!boxes[i].empty()) kept.push_back(i);
    }
    sample.set("boxes", tk::to_tensor(boxes), TK_ROLE_BOXES, TK_BATCH_RAGGED);
    tk::keep_objects(sample, kept);
  }

  static void warp(tk::Record& sample, const Motion& motion) {
    const tk::Size size = tk::image_size(sample);
    // OpenCV puts whole coordinates at pixels' centres.
    const cv::Matx23d matrix(to_original(motion, size, -0.5).data());
    const bool has_masks =
        std::ranges::count(sample.fields(), TK_ROLE_OBJECT_MASKS, &tk::Field::role) > 0;
    for (tk::Field& field : sample.fields()) {
      if ((field.role == TK_ROLE_BOXES && !has_masks) || field.role == TK_ROLE_KEYPOINTS) {
        throw tk::BadInput("it turns only images and masks, and the sample has '", field.name, "'");
      }
      if (!tk::is_dense(field)) continue;
      const int interpolation = tk::holds_classes(field) ? cv::INTER_NEAREST : cv::INTER_LINEAR;
      field.tensor = common::map_planes(field.tensor, size, [&](const cv::Mat& from, cv::Mat& to) {
        cv::warpAffine(from, to, matrix, to.size(), interpolation | cv::WARP_INVERSE_MAP);
      });
      sample.set(field);
    }
    if (has_masks) warp_objects(sample, to_original(motion, size, 0), size);
    tk::extend_to_source(sample, to_original(motion, size, 0));
  }

  double degrees_;
  double zoom_;
  double shift_;
  double chance_;
};

}  // namespace

TK_PLUGIN(tk::transform<Rotate>("rotate"))
