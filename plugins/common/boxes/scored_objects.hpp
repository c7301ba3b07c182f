// Truths and detections for the metrics of objects, from samples or from COCO's files.
#pragma once

#include <string>
#include <vector>

#include "common/boxes/coco_file.hpp"
#include "common/boxes/coco_scoring.hpp"
#include "toolkit/sdk.hpp"

namespace common {

/// Keeps the boxes of both, and the fields beside them.
void tally_objects(const tk::Record& truth, const tk::Record& prediction, tk::Record& tally);

/// What --truth and --predictions name, with the same ids in both.
struct ScoredFiles {
  ScoredFiles(std::string truth_file, std::string predictions_file, Outlines outlines);

  std::string truth_path, predictions_path;
  CocoFile truth, predictions;
};

struct ScoredObjects {
  /// An instance's image is the index of its tally.
  ScoredObjects(const std::vector<tk::Record>& tallies, std::vector<std::string> classes);
  /// An instance's image is an index into the truth's.
  explicit ScoredObjects(const ScoredFiles& files);

  std::vector<coco::Instance> truths, detections;
  std::vector<std::string> names;  ///< Of the labels.
};

void write_coco_scores(const coco::Scores& scores, const std::vector<std::string>& names,
                       const tk::NodeWriter& results);
/// Only the main figures, with null for those that are undefined.
void write_sample_scores(const coco::Scores& scores, const tk::NodeWriter& results);

}  // namespace common
