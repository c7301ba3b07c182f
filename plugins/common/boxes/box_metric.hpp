#pragma once

#include <string>
#include <vector>

#include "common/boxes/coco_scoring.hpp"
#include "toolkit/sdk.hpp"

namespace common {

/// The part that metrics of boxes share: gathering truths and detections, from samples or from
/// COCO's files. A metric derives from it, and scores them.
class BoxMetric {
 public:
  explicit BoxMetric(const tk::Setup& setup)
      : names_(setup.description["classes"].list<std::string>()) {}
  virtual ~BoxMetric() = default;

  void tally(const tk::Record& truth, const tk::Record& prediction, tk::Record& tally) const;
  void summarize(const std::vector<tk::Record>& tallies, const tk::NodeWriter& results) const;
  void score_files(const std::string& truth_path, const std::string& predictions_path,
                   const tk::NodeWriter& results) const;
  void score_sample(const tk::Record& tally, const tk::NodeWriter& results) const;
  void review(const std::vector<tk::Record>& tallies, const tk::NodeWriter& findings) const;

 private:
  /// Every label is an index into `names`.
  virtual void score(const std::vector<coco::Instance>& truths,
                     const std::vector<coco::Instance>& detections,
                     const std::vector<std::string>& names,
                     const tk::NodeWriter& results) const = 0;

  std::vector<std::string> names_;
};

}  // namespace common
