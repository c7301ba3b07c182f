#include "common/boxes/coco_scoring.hpp"
#include "common/poses/poses.hpp"
#include "common/poses/skeleton.hpp"
#include "joint_errors.hpp"
#include "pose_files.hpp"
#include "toolkit/sdk.hpp"

namespace {

using coco::Instance;
using common::Pose;
using common::Skeleton;

Skeleton with_sigmas(Skeleton skeleton) {
  if (skeleton.sigmas.empty()) skeleton.sigmas = Skeleton::of_names(skeleton.names).sigmas;
  return skeleton;
}

class CocoKeypoints {
 public:
  explicit CocoKeypoints(const tk::Setup& setup) {
    if (!setup.options["skeleton"] && setup.description.size() == 0) return;
    const Skeleton skeleton = with_sigmas(
        setup.options["skeleton"] ? Skeleton::load(setup.options["skeleton"].as<std::string>())
                                  : Skeleton::from(setup.description));
    sigmas_ = skeleton.sigmas;
    names_ = skeleton.names;
  }

  void tally(const tk::Record& truth, const tk::Record& prediction, tk::Record& tally) const {
    const auto keep = [&](std::vector<Pose> poses, const char* prefix) {
      for (Pose& pose : poses) pose.joints.resize(sigmas_.size());
      write_poses(tally, poses, std::ssize(sigmas_), prefix);
    };
    keep(common::read_poses(truth, "truth."), "truth.");
    keep(common::read_poses(prediction), "found.");
  }

  void summarize(const std::vector<tk::Record>& tallies, const tk::NodeWriter& results) const {
    std::vector<Instance> truths;
    std::vector<Instance> found;
    for (int64_t image = 0; image < std::ssize(tallies); ++image) {
      for (const Pose& pose : common::read_poses(tallies[image], "truth."))
        truths.push_back(to_instance(pose, image, true));
      for (const Pose& pose : common::read_poses(tallies[image], "found."))
        found.push_back(to_instance(pose, image, false));
    }
    for (const auto& [name, value] : score_keypoints(truths, found, sigmas_))
      results.set(name, value);
    results.set("note", "with ground-truth boxes");
  }

  void score_sample(const tk::Record& tally, const tk::NodeWriter& results) const {
    errors_of({tally}).write_scores(results);
  }

  void review(const std::vector<tk::Record>& tallies, const tk::NodeWriter& findings) const {
    errors_of(tallies).write_table(names_, findings["tables"].append());
  }

  void score_files(const std::string& truth_path, const std::string& predictions_path,
                   const tk::NodeWriter& results) const {
    std::optional<Skeleton> given;
    if (!sigmas_.empty()) given = Skeleton{.names = names_, .sigmas = sigmas_};
    const coco::Figures figures = score_pose_files(truth_path, predictions_path, given);
    for (const auto& [name, value] : figures) results.set(name, value);
  }

 private:
  JointErrors errors_of(const std::vector<tk::Record>& tallies) const {
    JointErrors errors(sigmas_);
    for (const tk::Record& tally : tallies)
      errors.add(common::read_poses(tally, "truth."), common::read_poses(tally, "found."));
    return errors;
  }

  std::vector<double> sigmas_;
  std::vector<std::string> names_;
};

}  // namespace

TK_PLUGIN(tk::metric<CocoKeypoints>("coco_keypoints"))
