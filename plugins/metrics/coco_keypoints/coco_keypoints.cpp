#include "common/coco_file.hpp"
#include "common/coco_scoring.hpp"
#include "common/poses.hpp"
#include "common/skeleton.hpp"
#include "joint_errors.hpp"
#include "toolkit/sdk.hpp"

namespace {

using coco::Instance;
using common::CocoFile;
using common::Pose;
using common::Skeleton;

Instance to_instance(const Pose& pose, int64_t image, bool is_truth) {
  const common::Box& box = pose.box;
  const bool unlabelled =
      std::ranges::none_of(pose.joints, [](const auto& joint) { return joint.weight > 0; });
  Instance instance{image,
                    0,
                    box.x0,
                    box.y0,
                    box.width(),
                    box.height(),
                    is_truth ? pose.area : box.area(),
                    pose.score,
                    pose.crowd,
                    is_truth && unlabelled};
  for (const auto& [x, y, weight] : pose.joints)
    instance.keypoints.insert(instance.keypoints.end(), {x, y, weight});
  return instance;
}

std::vector<Instance> to_instances(const std::string& path, const CocoFile& file,
                                   const CocoFile& truth, size_t joints) {
  std::map<std::string, int64_t> images;
  for (const CocoFile::Image& image : truth.images) images.emplace(image.id, images.size());
  std::vector<Instance> instances;
  for (size_t i = 0; i < file.annotations.size(); ++i) {
    const CocoFile::Annotation& item = file.annotations[i];
    const bool is_truth = &file == &truth;
    if (is_truth && item.keypoints.empty()) continue;
    const auto require = [&](bool holds, const std::string& what) {
      if (!holds) throw tk::BadInput(annotation_place(path, file, i), ": ", what);
    };
    require(item.keypoints.size() >= 3 * joints,
            tk::concat("it needs 'keypoints' of ", joints, " joints"));
    require(!file.is_results || item.score, "it needs a 'score'");
    require(images.contains(item.image_id),
            "the truth has no image with that id; score the split that was predicted");
    Pose pose{.joints = {}, .score = item.score.value_or(1), .crowd = item.crowd};
    for (size_t j = 0; j < 3 * joints; j += 3)
      pose.joints.push_back({item.keypoints[j], item.keypoints[j + 1], item.keypoints[j + 2]});
    pose.box = extent_of(pose.joints);
    if (const auto box = item.bbox)
      pose.box = {(*box)[0], (*box)[1], (*box)[0] + (*box)[2], (*box)[1] + (*box)[3]};
    pose.area = item.area.value_or(pose.box.area());
    instances.push_back(to_instance(pose, images[item.image_id], is_truth));
    if (is_truth && item.keypoint_count == 0) instances.back().ignored = true;
  }
  return instances;
}

Skeleton with_sigmas(const Skeleton& skeleton) {
  if (!skeleton.sigmas.empty()) return skeleton;
  throw tk::BadInput(
      "the skeleton has no sigmas; add them, or train with --set metrics.coco_keypoints=off --set "
      "eval.select=loss");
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
    const CocoFile truth = common::read_coco_file(truth_path);
    const auto posed = std::ranges::find_if(
        truth.annotations, [](const auto& item) { return !item.keypoints.empty(); });
    if (truth.images.empty() || posed == truth.annotations.end())
      throw tk::BadInput(truth_path,
                         ": --truth needs a COCO annotation file, with images and keypoints");
    std::vector<double> sigmas = sigmas_;
    if (sigmas.empty())
      sigmas = Skeleton::built_in({}, std::ssize(posed->keypoints) / 3).value_or(Skeleton()).sigmas;
    if (sigmas.empty()) {
      throw tk::BadInput(
          truth_path,
          ": no sigmas are known for its joints; add --set metrics.coco_keypoints.skeleton=FILE");
    }
    const CocoFile predictions = common::read_coco_file(predictions_path);
    const coco::Figures figures =
        score_keypoints(to_instances(truth_path, truth, truth, sigmas.size()),
                        to_instances(predictions_path, predictions, truth, sigmas.size()), sigmas);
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
