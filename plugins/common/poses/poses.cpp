#include "common/poses/poses.hpp"

namespace common {

std::vector<Pose> read_poses(const tk::Record& record, const std::string& prefix) {
  if (!record.has(prefix + "keypoints")) return {};
  const auto values = record[prefix + "keypoints"].values<double>();
  std::vector<Pose> poses(values.tensor().size(0));
  const size_t joints = values.tensor().size(1);
  for (size_t i = 0; i < poses.size() * joints; ++i)
    poses[i / joints].joints.push_back(
        {values[3 * i] - 0.5, values[3 * i + 1] - 0.5, values[3 * i + 2]});
  const auto take = [&]<class T>(const char* name, T Pose::* member) {
    if (!record.has(prefix + name)) return;
    const auto column = record[prefix + name].values<double>();
    for (size_t i = 0; i < poses.size(); ++i) poses[i].*member = static_cast<T>(column[i]);
  };
  take("scores", &Pose::score);
  take("areas", &Pose::area);
  take("crowd", &Pose::crowd);
  if (record.has(prefix + "boxes")) {
    const std::vector<tk::Box> boxes = to_boxes(record[prefix + "boxes"]);
    for (size_t i = 0; i < poses.size(); ++i) poses[i].box = boxes.at(i);
  }
  return poses;
}

void write_poses(tk::Record& record, const std::vector<Pose>& poses, int64_t joints,
                 const std::string& prefix) {
  std::vector<float> values;
  std::vector<tk::Box> boxes;
  std::vector<double> scores;
  std::vector<double> areas;
  std::vector<uint8_t> crowd;
  for (const Pose& pose : poses) {
    for (const auto& [x, y, weight] : pose.joints) {
      for (const double value : {x + 0.5, y + 0.5, weight})
        values.push_back(static_cast<float>(value));
    }
    boxes.push_back(pose.box);
    scores.push_back(pose.score);
    areas.push_back(pose.area);
    crowd.push_back(pose.crowd ? 1 : 0);
  }
  const auto put = [&](const char* name, const tk::Tensor& tensor, tk_role role) {
    record.set(prefix + name, tensor, prefix.empty() ? role : TK_ROLE_PLAIN);
  };
  put("keypoints", tk::Tensor::from(values, {std::ssize(poses), joints, 3}), TK_ROLE_KEYPOINTS);
  put("boxes", to_tensor(boxes), TK_ROLE_BOXES);
  put("scores", tk::Tensor::from(scores), TK_ROLE_PER_OBJECT);
  put("areas", tk::Tensor::from(areas), TK_ROLE_PER_OBJECT);
  put("crowd", tk::Tensor::from(crowd), TK_ROLE_PER_OBJECT);
}

void write_pose_sample(tk::Record& sample, const std::vector<Pose>& usable,
                       const std::vector<Pose>& truths, int64_t joints) {
  write_poses(sample, usable, joints);
  sample.erase("scores");
  write_poses(sample, truths, joints, "truth.");
}

tk::Box extent_of(const Joints& joints) {
  const auto [left, right] = std::ranges::minmax(joints, {}, &Joint::x);
  const auto [top, bottom] = std::ranges::minmax(joints, {}, &Joint::y);
  return {left.x, top.y, right.x, bottom.y};
}

}  // namespace common
