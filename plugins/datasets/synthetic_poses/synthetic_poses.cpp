#include <opencv2/imgproc.hpp>

#include "common/images/opencv.hpp"
#include "common/poses/poses.hpp"
#include "common/poses/skeleton.hpp"
#include "common/synthetic/generated.hpp"
#include "toolkit/sdk.hpp"

namespace {

class SyntheticPoses : public common::GeneratedDataset {
 public:
  explicit SyntheticPoses(const tk::Setup& setup)
      : GeneratedDataset(setup, {"figure"}, 3),
        skeleton_(common::Skeleton::of_names({"red", "green", "blue", "yellow"})) {
    common::disable_opencv_threads();
    skeleton_.mirrors = true;  // Its joints are told by their colours.
    skeleton_.limbs = {{0, 1}, {1, 2}, {1, 3}};
    skeleton_.describe(setup.describe);
  }

  void get(const std::string& /*split*/, int64_t /*index*/, tk::Record& sample) const {
    const std::array<cv::Scalar, 4> colors{{{0, 0, 255}, {0, 255, 0}, {255, 80, 0}, {0, 255, 255}}};
    const std::array<cv::Point2d, 4> usual_places{
        {{0.5, 0.25}, {0.5, 0.5}, {0.3, 0.72}, {0.7, 0.72}}};
    tk::Random random;
    cv::Mat picture(size(), size(), CV_8UC3, cv::Scalar::all(random.uniform(20, 120)));
    common::Pose pose;
    std::vector<cv::Point> points;
    for (size_t j = 0; j < colors.size(); ++j) {
      const auto near = [&](double usual) {
        return std::round(size() * (usual + random.uniform(-0.12, 0.12)));
      };
      pose.joints.push_back({near(usual_places[j].x), near(usual_places[j].y), 1});
      points.emplace_back(cv::Point2d(pose.joints[j].x, pose.joints[j].y));
    }
    for (const auto& [a, b] : skeleton_.limbs)
      cv::line(picture, points[a], points[b], cv::Scalar::all(200), 2, cv::LINE_AA);
    for (size_t j = 0; j < colors.size(); ++j)
      cv::circle(picture, points[j], size() / 20, colors[j], cv::FILLED, cv::LINE_AA);
    pose.box = tk::Box::centered(size() / 2.0, size() / 2.0, 0.7 * size(), 0.7 * size());
    pose.area = pose.box.area();
    sample.set("image", common::from_bgr(picture), TK_ROLE_IMAGE, TK_BATCH_STACK);
    common::write_pose_sample(sample, {pose}, {pose}, skeleton_.size());
  }

 private:
  common::Skeleton skeleton_;
};

}  // namespace

TK_PLUGIN(tk::dataset<SyntheticPoses>("synthetic_poses"))
