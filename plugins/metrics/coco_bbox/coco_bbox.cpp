#include "common/box_metric.hpp"
#include "toolkit/sdk.hpp"

namespace {

class CocoBbox : public common::BoxMetric {
 public:
  using BoxMetric::BoxMetric;

 private:
  void score(const std::vector<coco::Instance>& truths,
             const std::vector<coco::Instance>& detections, const std::vector<std::string>& names,
             const tk::NodeWriter& results) const override {
    const coco::Scores scores = coco::score(truths, detections, names.size());
    for (const auto& [figure, value] : scores.overall) results.set(figure, value);
    for (size_t label = 0; label < names.size(); ++label) {
      for (const auto& [figure, value] : scores.per_class[label]) {
        if (value >= 0 && (figure == "AP" || figure == "AP50" || figure == "AR100")) {
          results["per_class"][names[label]].set(figure, value);
        }
      }
    }
  }
};

}  // namespace

TK_PLUGIN(tk::metric<CocoBbox>("coco_bbox"))
