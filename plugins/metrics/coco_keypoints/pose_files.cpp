#include "pose_files.hpp"

#include <functional>

#include "common/boxes/result_names.hpp"
#include "common/poses/pose_kind.hpp"
#include "toolkit/sdk/context.hpp"

using coco::Instance;
using common::Pose;

namespace {

using common::CocoFile;
using common::JointNames;
using common::JointOrder;
using common::PoseKind;
using common::Skeleton;

/// Its names are those of the joints that are scored.
Skeleton scored_skeleton(const PoseKind& kind, const std::optional<Skeleton>& given) {
  const JointNames& names = kind.category.keypoints;
  std::optional<Skeleton> skeleton = given ? given : Skeleton::built_in({}, kind.joints);
  const bool named = std::ssize(names) == kind.joints;
  // A count alone could be any animal's, but COCO's own tools take their sigmas for every one.
  if (!given && skeleton && named && skeleton->size() == kind.joints) {
    if (common::same_joints(skeleton->names, names))
      skeleton->sigmas = Skeleton::of_names(names).sigmas;
    skeleton->names = names;
  }
  if (!skeleton || skeleton->sigmas.empty()) {
    JointNames own = named ? names : JointNames();
    while (std::ssize(own) < kind.joints) own.push_back(std::to_string(own.size()));
    tk::log(TK_INFO,
            "The joints have no sigmas, so the usual ones are taken; --set "
            "metrics.coco_keypoints.skeleton=FILE gives others");
    return Skeleton::of_names(own);
  }
  skeleton->names.resize(skeleton->sigmas.size());
  return *skeleton;
}

Pose pose_of(const CocoFile::Annotation& item, const JointOrder& order) {
  Pose pose{.joints = {}, .score = item.score.value_or(1), .crowd = item.crowd};
  for (const int64_t joint : order) {
    if (joint < 0) continue;
    const double* const values = &item.keypoints[3 * joint];
    pose.joints.push_back({values[0], values[1], values[2]});
  }
  pose.box = extent_of(pose.joints);
  for (int64_t j = 0; j < std::ssize(order); ++j) {
    if (order[j] < 0) pose.joints.insert(pose.joints.begin() + j, common::Joint());
  }
  if (item.bbox) pose.box = common::box_of(*item.bbox);
  pose.area = item.area.value_or(pose.box.area());
  return pose;
}

/// Gives null for an annotation that is not scored.
using OrderOf = std::function<const JointOrder*(const CocoFile::Annotation&)>;

std::vector<Instance> to_instances(const std::string& path, const CocoFile& file,
                                   const CocoFile& truth, const OrderOf& order_of) {
  std::map<std::string, int64_t> images;
  for (const CocoFile::Image& image : truth.images) images.emplace(image.id, images.size());
  const bool is_truth = &file == &truth;
  std::vector<Instance> instances;
  for (size_t i = 0; i < file.annotations.size(); ++i) {
    const CocoFile::Annotation& item = file.annotations[i];
    const JointOrder* const order = is_truth && item.keypoints.empty() ? nullptr : order_of(item);
    if (order == nullptr) continue;
    const auto require = [&](bool holds, const std::string& what) {
      if (!holds) throw tk::BadInput(annotation_place(path, file, i), ": ", what);
    };
    const int64_t joints = std::ranges::max(*order) + 1;
    require(std::ssize(item.keypoints) >= 3 * joints,
            tk::concat("it needs 'keypoints' of ", joints, " joints"));
    require(!file.is_results || item.score, "it needs a 'score'");
    require(images.contains(item.image_id),
            "the truth has no image with that id; score the split that was predicted");
    instances.push_back(to_instance(pose_of(item, *order), images[item.image_id], is_truth));
    if (is_truth && item.keypoint_count == 0) instances.back().ignored = true;
  }
  return instances;
}

}  // namespace

Instance to_instance(const Pose& pose, int64_t image, bool is_truth) {
  const tk::Box& box = pose.box;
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

coco::Figures score_pose_files(const std::string& truth_path, const std::string& results_path,
                               const std::optional<Skeleton>& given) {
  const CocoFile truth = common::read_coco_file(truth_path);
  const auto is_posed = [](const auto& item) { return !item.keypoints.empty(); };
  if (truth.images.empty() || std::ranges::none_of(truth.annotations, is_posed))
    throw tk::BadInput(truth_path,
                       ": --truth needs a COCO annotation file, with images and keypoints");
  CocoFile results = common::read_coco_file(results_path);
  JointNames predicted = results.result_joints;
  const JointNames wanted = given ? given->names : predicted;
  if (!results.is_results && std::ranges::any_of(results.annotations, is_posed))
    predicted = PoseKind::choose(results, results_path, "", wanted).category.keypoints;
  renumber_by_names(results, results_path, truth);

  const PoseKind kind =
      PoseKind::choose(truth, truth_path, "", predicted.empty() ? wanted : predicted);
  if (!kind.others.empty()) tk::log(TK_WARNING, truth_path + ": " + kind.omission());
  const Skeleton skeleton = scored_skeleton(kind, given);
  const JointOrder positions = common::find_joints(skeleton.names, skeleton.names);
  common::JointOrders orders(kind, skeleton, true, truth_path);
  const OrderOf in_truth = [&](const CocoFile::Annotation& item) -> const JointOrder* {
    if (kind.others.contains(item.category_id)) return nullptr;
    const JointOrder* const order = orders.of(item);
    return order != nullptr ? order : &positions;
  };

  // Results that do not name their joints have them in the truth's order.
  const JointOrder own = predicted.empty()
                             ? JointOrder()
                             : common::match_joints(skeleton.names, predicted, true, results_path);
  const OrderOf in_results = [&](const CocoFile::Annotation& item) {
    const bool is_all_one_kind = !results.result_joints.empty();
    if (!is_all_one_kind && kind.others.contains(item.category_id)) return in_truth(item);
    return own.empty() ? in_truth(item) : &own;
  };
  return score_keypoints(to_instances(truth_path, truth, truth, in_truth),
                         to_instances(results_path, results, truth, in_results), skeleton.sigmas);
}
