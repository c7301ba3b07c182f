#include <opencv2/imgproc.hpp>

#include "common/images/overlay_files.hpp"
#include "common/images/picture.hpp"
#include "common/images/tags.hpp"
#include "common/poses/poses.hpp"
#include "common/poses/skeleton.hpp"
#include "common/tracks/sequences.hpp"
#include "toolkit/sdk.hpp"

namespace {

cv::Point pixel_at(double x, double y) {
  return {cvRound(std::clamp(x, -1e5, 1e5)), cvRound(std::clamp(y, -1e5, 1e5))};
}

class PoseOverlays {
 public:
  explicit PoseOverlays(const tk::Setup& setup)
      : files_(setup.path),
        skeleton_(common::Skeleton::from(setup.description)),
        threshold_(setup.options["joint_threshold"].as<double>()),
        colors_(skeleton_.size(), cv::Scalar(255, 200, 60)) {
    common::disable_opencv_threads();
    for (const auto& [first, second] : skeleton_.flip_pairs) {
      colors_[first] = {80, 255, 0};
      colors_[second] = {0, 140, 255};
    }
  }

  void write(const tk::Record& source, const tk::Record& prediction) {
    cv::Mat picture = common::picture_of(source);
    if (common::has_own(source, prediction, "keypoints")) {
      for (const common::Pose& pose : common::read_poses(source)) draw_truth(picture, pose);
    }
    const std::vector<common::Pose> poses = common::read_poses(prediction);
    for (const common::Pose& pose : poses) draw(picture, pose);
    const std::vector<int64_t> tracks = common::track_ids_of(prediction);
    for (size_t i = 0; i < tracks.size(); ++i) {
      common::draw_tag(picture, pixel_at(poses.at(i).box.x0, poses[i].box.y0),
                       tk::concat("#", tracks[i]), common::color_of(tracks[i]));
    }
    files_.write(source, picture);
  }

  void finish() { files_.finish(); }

 private:
  void draw_truth(cv::Mat& picture, const common::Pose& pose) const {
    const int stroke = std::max(1, std::max(picture.cols, picture.rows) / 640);
    draw_joints(picture, pose.joints, 0, stroke, std::vector(colors_.size(), cv::Scalar::all(255)));
  }

  void draw(cv::Mat& picture, const common::Pose& pose) const {
    const tk::Box& box = pose.box;
    const int stroke = std::max(1, cvRound(std::min<double>(box.height(), picture.rows) / 150));
    cv::rectangle(picture, pixel_at(box.x0, box.y0), pixel_at(box.x1, box.y1),
                  cv::Scalar::all(200));
    draw_joints(picture, pose.joints, threshold_, stroke, colors_);
  }

  /// Those whose weight is above `threshold`, and the limbs between them.
  void draw_joints(cv::Mat& picture, const common::Joints& joints, double threshold, int stroke,
                   const std::vector<cv::Scalar>& colors) const {
    const auto shown = [&](int64_t j) {
      return j < std::ssize(joints) && joints[j].weight > threshold;
    };
    const auto at = [&](int64_t j) { return pixel_at(joints[j].x, joints[j].y); };
    for (const auto& [a, b] : skeleton_.limbs) {
      if (shown(a) && shown(b))
        cv::line(picture, at(a), at(b), (colors[a] + colors[b]) / 2.0, stroke, cv::LINE_AA);
    }
    for (int64_t j = 0; j < skeleton_.size(); ++j) {
      if (shown(j)) cv::circle(picture, at(j), stroke + 1, colors[j], cv::FILLED, cv::LINE_AA);
    }
  }

  common::OverlayFiles files_;
  common::Skeleton skeleton_;
  double threshold_;
  std::vector<cv::Scalar> colors_;
};

}  // namespace

TK_PLUGIN(tk::writer<PoseOverlays>("pose_overlays"))
