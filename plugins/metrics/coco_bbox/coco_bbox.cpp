#include <set>

#include "common/boxes/box_metric.hpp"
#include "common/boxes/scored_objects.hpp"
#include "toolkit/sdk.hpp"

namespace {

/// Those in the images that have an object and no crowd.
std::vector<coco::Instance> in_plain_images(std::vector<coco::Instance> instances,
                                            const std::vector<coco::Instance>& truths) {
  std::set<int64_t> images;
  for (const coco::Instance& truth : truths) images.insert(truth.image);
  for (const coco::Instance& truth : truths) {
    if (truth.crowd) images.erase(truth.image);
  }
  std::erase_if(instances, [&](const coco::Instance& it) { return !images.contains(it.image); });
  return instances;
}

class CocoBbox : public common::BoxMetric {
 public:
  explicit CocoBbox(const tk::Setup& setup)
      : BoxMetric(setup), compat_images_(setup.options["compat_images"].as<bool>()) {}

 private:
  void score(const std::vector<coco::Instance>& truths,
             const std::vector<coco::Instance>& detections, const std::vector<std::string>& names,
             const tk::NodeWriter& results) const override {
    const coco::Scores scores = compat_images_
                                    ? coco::score(in_plain_images(truths, truths),
                                                  in_plain_images(detections, truths), names.size())
                                    : coco::score(truths, detections, names.size());
    common::write_coco_scores(scores, names, results);
  }

  bool compat_images_;
};

}  // namespace

TK_PLUGIN(tk::metric<CocoBbox>("coco_bbox"))
