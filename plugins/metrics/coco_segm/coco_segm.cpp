#include "common/boxes/objects.hpp"
#include "common/boxes/scored_objects.hpp"
#include "common/instances/object_masks.hpp"
#include "mask_files.hpp"
#include "measured_mask.hpp"

namespace coco_segm {
namespace {

class CocoSegm {
 public:
  explicit CocoSegm(const tk::Setup& setup)
      : names_(setup.description["classes"].list<std::string>()) {}

  /// Keeps the overlap of each detection with each truth, and no mask.
  static void tally(const tk::Record& truth, const tk::Record& prediction, tk::Record& tally) {
    if (!prediction.has("masks"))
      throw tk::BadInput("it scores objects' masks, and this network predicts none; use coco_bbox");
    if (!truth.has("masks"))
      throw tk::BadInput(
          "it needs the objects' outlines, and the data has only boxes; use coco_bbox");
    std::vector<common::Object> objects = common::read_objects(truth);
    std::vector<MeasuredMask> truths;
    for (tk::ObjectMask& mask : common::masks_of(truth, std::ssize(objects))) {
      // Without an outline, an object only excuses what is found in its box.
      common::Object& object = objects.at(truths.size());
      object.crowd = object.crowd || mask.empty();
      truths.emplace_back(mask.empty() ? common::filled(object.box) : std::move(mask));
    }
    const std::vector<common::Object> detections = common::read_objects(prediction);
    std::vector<tk::ObjectMask> masks = common::masks_of(prediction, std::ssize(detections));
    const auto overlaps = tk::Tensor::create<double>({std::ssize(detections), std::ssize(truths)});
    for (size_t d = 0; d < detections.size(); ++d) {
      const MeasuredMask found(std::move(masks[d]));
      for (size_t t = 0; t < truths.size(); ++t) {
        if (objects[t].label == detections[d].label)
          overlaps[d * truths.size() + t] = overlap(found, truths[t], objects[t].crowd);
      }
    }
    common::tally_objects(truth, prediction, tally);
    common::write_truth(tally, objects);
    tally.set("overlaps", overlaps.tensor());
  }

  void summarize(const std::vector<tk::Record>& tallies, const tk::NodeWriter& results) const {
    common::write_coco_scores(score(tallies), names_, results);
    results.set("prefix", kPrefix);
  }

  void score_sample(const tk::Record& tally, const tk::NodeWriter& results) const {
    common::write_sample_scores(score({tally}), results);
    results.set("prefix", kPrefix);
  }

  static void score_files(const std::string& truth_path, const std::string& predictions_path,
                          const tk::NodeWriter& results) {
    score_mask_files(truth_path, predictions_path, results);
  }

 private:
  static constexpr const char* kPrefix = "segm_";

  coco::Scores score(const std::vector<tk::Record>& tallies) const {
    const common::ScoredObjects all(tallies, names_);
    std::vector<tk::Values<const double>> overlaps;
    overlaps.reserve(tallies.size());
    for (const tk::Record& tally : tallies) overlaps.push_back(tally["overlaps"].values<double>());
    return coco::score(all.truths, all.detections, names_.size(),
                       [&](const coco::Instance& found, const coco::Instance& truth) {
                         const auto& own = overlaps[found.image];
                         return own[found.row * own.tensor().size(1) + truth.row];
                       });
  }

  std::vector<std::string> names_;
};

}  // namespace
}  // namespace coco_segm

TK_PLUGIN(tk::metric<coco_segm::CocoSegm>("coco_segm"))
