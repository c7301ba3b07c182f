#include "suppression.hpp"

#include <cmath>

#include "common/boxes/coco_scoring.hpp"

namespace heatmaps {
namespace {

using common::Joint;
using common::Pose;

constexpr double kLeastBestJoint = 0.3;

double distance(const Joint& a, const Joint& b) { return std::hypot(a.x - b.x, a.y - b.y); }
double best_joint(const Pose& pose) {
  return std::ranges::max(pose.joints, {}, &Joint::weight).weight;
}

/// 0 if none is above `least`.
double mean_joint(const Pose& pose, double least = -HUGE_VAL) {
  double total = 0;
  double count = 0;
  for (const Joint& joint : pose.joints) {
    total += joint.weight > least ? joint.weight : 0;
    count += joint.weight > least ? 1 : 0;
  }
  return count > 0 ? total / count : 0;
}

double oks(const Pose& a, const Pose& b, const std::vector<double>& sigmas) {
  const double area = (a.area + b.area) / 2;
  double total = 0;
  for (size_t j = 0; j < sigmas.size(); ++j) {
    const double gap = distance(a.joints[j], b.joints[j]);
    total += coco::joint_similarity(gap * gap, sigmas[j], area);
  }
  return total / static_cast<double>(sigmas.size());
}

double reach_of(const Pose& leader) {
  return 0.1 * std::max(leader.box.width(), leader.box.height());
}

bool is_same_person(const Pose& leader, const Pose& other) {
  double similarity = 0;
  int matches = 0;
  for (size_t j = 0; j < leader.joints.size(); ++j) {
    const double gap = distance(leader.joints[j], other.joints[j]);
    if (gap <= 1)
      similarity += std::tanh(leader.joints[j].weight) * std::tanh(other.joints[j].weight);
    similarity += 1.7 * std::exp(-gap / 2.65);
    matches += gap <= std::min(reach_of(leader), 7.0) ? 1 : 0;
  }
  return similarity > 22.48 || matches >= 5;
}

/// The first is the leader.
Pose merged(const std::vector<Pose>& cluster) {
  Pose pose = cluster.front();
  for (size_t j = 0; j < pose.joints.size(); ++j) {
    Joint sums;
    double total = 0;
    for (const Pose& member : cluster) {
      const auto& [x, y, score] = member.joints[j];
      if (distance(member.joints[j], pose.joints[j]) > std::min(reach_of(pose), 15.0)) continue;
      sums = {sums.x + score * x, sums.y + score * y, sums.weight + score * score};
      total += score;
    }
    if (total != 0) pose.joints[j] = {sums.x / total, sums.y / total, sums.weight / total};
  }
  return pose;
}

}  // namespace

double person_score(const Pose& pose) {
  return pose.score + mean_joint(pose) + 1.25 * best_joint(pose);
}

std::vector<Pose> oks_nms(std::vector<Pose> poses, const std::vector<double>& sigmas) {
  for (Pose& pose : poses) pose.score = person_score(pose) * mean_joint(pose, 0.2);
  std::ranges::stable_sort(poses, std::greater(), &Pose::score);
  std::vector<Pose> kept;
  for (const Pose& pose : poses) {
    if (std::ranges::none_of(kept,
                             [&](const Pose& better) { return oks(better, pose, sigmas) > 0.9; }))
      kept.push_back(pose);
  }
  return kept;
}

std::vector<Pose> parametric_nms(std::vector<Pose> poses) {
  for (Pose& pose : poses) {
    for (Joint& joint : pose.joints) joint.weight = joint.weight == 0 ? 1e-5 : joint.weight;
  }
  std::ranges::stable_sort(poses, std::greater(),
                           [](const Pose& pose) { return mean_joint(pose); });
  std::vector<std::vector<Pose>> clusters;
  for (const Pose& pose : poses) {
    const auto own = std::ranges::find_if(
        clusters, [&](const auto& cluster) { return is_same_person(cluster[0], pose); });
    (own != clusters.end() ? *own : clusters.emplace_back()).push_back(pose);
  }
  std::vector<Pose> kept;
  for (const std::vector<Pose>& cluster : clusters) {
    Pose pose = merged(cluster);
    pose.score = person_score(pose);
    if (std::min(best_joint(cluster[0]), best_joint(pose)) >= kLeastBestJoint) kept.push_back(pose);
  }
  return kept;
}

}  // namespace heatmaps
