#include "common/boxes/label_doubts.hpp"

#include <algorithm>
#include <functional>
#include <map>

namespace common {
namespace {

using coco::Instance;

constexpr double kSameObject = 0.5;
/// Two boxes that overlap less than this are of different objects.
constexpr double kNearMiss = 0.2;
constexpr size_t kMostDoubts = 50;
/// So that one careless habit does not crowd out the others.
constexpr size_t kMostOfAKind = 4;

struct Scene {
  std::vector<const Instance*> truths;
  std::vector<const Instance*> detections;
};

/// How the detector fares on the labels of one class.
struct TrackRecord {
  std::vector<double> scores;  ///< With which each is found; 0 if it is not.

  /// The share of them that are found with less than this.
  double rank_of(double score) const {
    const auto below = std::ranges::count_if(scores, [&](double own) { return own < score; });
    return static_cast<double>(below) / static_cast<double>(scores.size() + 1);
  }
};

struct Doubt {
  const Instance* place;
  std::string text;
  double weight;  ///< From 0 to 1.
};

bool is_required(const Instance& truth) { return !truth.crowd && !truth.ignored; }

/// The best score of the detections that overlap `truth` enough; of its class, unless `any_class`.
double best_score(const Scene& scene, const Instance& truth, double least_overlap, bool any_class) {
  double best = 0;
  for (const Instance* found : scene.detections) {
    if ((any_class || found->label == truth.label) && coco::overlap(*found, truth) >= least_overlap)
      best = std::max(best, found->score);
  }
  return best;
}

class Doubter {
 public:
  Doubter(const std::map<int64_t, Scene>& scenes, double threshold,
          const std::vector<std::string>& names)
      : threshold_(threshold), names_(names), records_(names.size()) {
    for (const auto& [image, scene] : scenes) {
      for (const Instance* truth : scene.truths) {
        if (is_required(*truth))
          records_[truth->label].scores.push_back(best_score(scene, *truth, kSameObject, false));
      }
    }
  }

  void examine(const Scene& scene, std::vector<Doubt>& doubts) const {
    for (const Instance* found : scene.detections) {
      if (found->score > threshold_) examine_detection(scene, *found, doubts);
    }
    for (const Instance* truth : scene.truths) {
      if (!is_required(*truth)) continue;
      const double score = best_score(scene, *truth, kNearMiss, true);
      if (score > threshold_ / 2) continue;
      const double recall = 1 - records_[truth->label].rank_of(threshold_);
      if (recall < 0.5) continue;  // The detector is the likelier one to be wrong.
      doubts.push_back({truth, "Labelled " + names_[truth->label] + ", but nothing is found here",
                        recall * recall * (1 - score / std::max(threshold_, 1e-6))});
    }
  }

 private:
  void examine_detection(const Scene& scene, const Instance& found,
                         std::vector<Doubt>& doubts) const {
    const Instance* nearest = nullptr;
    double most = kNearMiss;
    for (const Instance* truth : scene.truths) {
      const double overlap = coco::overlap(found, *truth);
      if (truth->label == found.label && overlap >= kSameObject) return;
      if (overlap < most) continue;
      if (!is_required(*truth) || best_score(scene, *truth, kSameObject, false) > threshold_) {
        if (overlap >= kSameObject) return;  // A second guess at an object that is accounted for.
        continue;
      }
      most = overlap;
      nearest = truth;
    }
    const std::string& name = names_[found.label];
    const double weight = records_[found.label].rank_of(found.score);
    if (nearest == nullptr || (nearest->label != found.label && most < kSameObject))
      doubts.push_back({&found, "Found as " + name + ", but not labelled", weight});
    else if (nearest->label == found.label)
      doubts.push_back({&found, "The box of this " + name + " may be misplaced", weight});
    else
      doubts.push_back(
          {nearest, "Labelled " + names_[nearest->label] + ", but found as " + name, weight});
  }

  double threshold_;
  const std::vector<std::string>& names_;
  std::vector<TrackRecord> records_;
};

}  // namespace

void doubt_labels(const std::vector<Instance>& truths, const std::vector<Instance>& detections,
                  double threshold, const std::vector<std::string>& names,
                  const tk::NodeWriter& doubts) {
  std::map<int64_t, Scene> scenes;
  for (const Instance& truth : truths) scenes[truth.image].truths.push_back(&truth);
  for (const Instance& found : detections) scenes[found.image].detections.push_back(&found);
  const Doubter doubter(scenes, threshold, names);
  std::vector<Doubt> all;
  for (const auto& [image, scene] : scenes) doubter.examine(scene, all);
  std::ranges::stable_sort(all, std::greater(), &Doubt::weight);

  std::vector<const Instance*> told;
  std::map<std::string, size_t> counts;
  for (const auto& [place, text, weight] : all) {
    if (told.size() == kMostDoubts) break;
    const auto is_same = [&](const Instance* other) {
      return other->image == place->image && coco::overlap(*place, *other) >= kSameObject;
    };
    if (std::ranges::any_of(told, is_same) || ++counts[text] > kMostOfAKind) continue;
    told.push_back(place);
    const tk::NodeWriter doubt = doubts.append();
    doubt.set("sample", place->image);
    doubt.set("text", text);
    doubt.set("box",
              std::vector{place->x, place->y, place->x + place->width, place->y + place->height});
  }
}

}  // namespace common
