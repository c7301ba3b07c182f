#include <map>
#include <numeric>

#include "common/boxes/box_metric.hpp"
#include "toolkit/sdk.hpp"
#include "toolkit/sdk/geometry.hpp"

namespace {

using coco::Instance;
using tk::Box;

struct Truth {
  Box box;
  bool difficult;
  bool found = false;
};

/// All that is known of one class.
struct Contest {
  std::map<int64_t, std::vector<Truth>> truths;  ///< By image.
  int64_t required = 0;
  std::vector<const Instance*> detections;
};

class VocMap : public common::BoxMetric {
 public:
  explicit VocMap(const tk::Setup& setup)
      : BoxMetric(setup),
        iou_(setup.options["iou"].as<double>()),
        extra_(setup.options["inclusive"].as<bool>() ? 1 : 0) {}

 private:
  Box box_of(const Instance& item) const {
    return {item.x, item.y, item.x + item.width + extra_, item.y + item.height + extra_};
  }

  /// A detection is judged by the object that it overlaps most, even if that is taken already.
  coco::PrecisionCurve curve_of(Contest& contest) const {
    std::ranges::stable_sort(contest.detections, std::greater(), &Instance::score);
    coco::PrecisionCurve curve;
    for (const Instance* detection : contest.detections) {
      std::vector<Truth>& truths = contest.truths[detection->image];
      const auto overlap = [&](const Truth& truth) { return iou(box_of(*detection), truth.box); };
      const auto best = std::ranges::max_element(truths, {}, overlap);
      const bool reaches = best != truths.end() && overlap(*best) >= iou_;
      if (reaches && best->difficult) continue;
      curve.add(reaches && !std::exchange(best->found, true));
    }
    return curve;
  }

  void score(const std::vector<Instance>& truths, const std::vector<Instance>& detections,
             const std::vector<std::string>& names, const tk::NodeWriter& results) const override {
    std::vector<Contest> contests(names.size());
    for (const Instance& truth : truths) {
      const bool difficult = truth.ignored || truth.crowd;
      contests[truth.label].truths[truth.image].push_back({box_of(truth), difficult});
      contests[truth.label].required += difficult ? 0 : 1;
    }
    for (const Instance& found : detections) contests[found.label].detections.push_back(&found);

    double classes = 0;
    double all_points = 0;
    double eleven_points = 0;
    for (size_t label = 0; label < names.size(); ++label) {
      const auto required = static_cast<double>(contests[label].required);
      if (required == 0) continue;
      const coco::PrecisionCurve curve = curve_of(contests[label]);
      const std::vector<double> envelope = curve.envelope();
      const double all = std::reduce(envelope.begin(), envelope.end()) / required;
      const double eleven = curve.interpolated_mean(required, 10);
      results["per_class"][names[label]].set("mAP", all);
      results["per_class"][names[label]].set("mAP07", eleven);
      ++classes;
      all_points += all;
      eleven_points += eleven;
    }
    for (const auto& [name, total] : {std::pair("mAP", all_points), {"mAP07", eleven_points}}) {
      const tk::NodeWriter mean = results[name];  // Null without any truth.
      if (classes > 0) mean.assign(total / classes);
    }
  }

  double iou_;
  double extra_;
};

}  // namespace

TK_PLUGIN(tk::metric<VocMap>("voc_map"))
