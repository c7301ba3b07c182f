#include "common/boxes/box_metric.hpp"

#include "common/boxes/box_review.hpp"
#include "common/boxes/scored_objects.hpp"

namespace common {

void BoxMetric::tally(const tk::Record& truth, const tk::Record& prediction,
                      tk::Record& tally) const {
  tally_objects(truth, prediction, tally);
}

void BoxMetric::summarize(const std::vector<tk::Record>& tallies,
                          const tk::NodeWriter& results) const {
  const ScoredObjects all(tallies, names_);
  score(all.truths, all.detections, names_, results);
}

void BoxMetric::score_sample(const tk::Record& tally, const tk::NodeWriter& results) const {
  const ScoredObjects own({tally}, names_);
  write_sample_scores(coco::score(own.truths, own.detections, names_.size()), results);
  results.set("objects", own.truths.size());
  results.set("detections", own.detections.size());
}

void BoxMetric::review(const std::vector<tk::Record>& tallies,
                       const tk::NodeWriter& findings) const {
  ScoredObjects all(tallies, names_);
  review_boxes(all.truths, std::move(all.detections), names_, findings);
}

void BoxMetric::score_files(const std::string& truth_path, const std::string& predictions_path,
                            const tk::NodeWriter& results) const {
  const ScoredObjects all(ScoredFiles(truth_path, predictions_path, Outlines::kSkip));
  score(all.truths, all.detections, all.names, results);
}

}  // namespace common
