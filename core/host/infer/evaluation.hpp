#pragma once

#include <deque>
#include <optional>
#include <string>

#include "host/data/splits.hpp"
#include "host/infer/detections.hpp"
#include "host/infer/outputs.hpp"
#include "host/model/network.hpp"

namespace toolkit {

/// Scores a network on a dataset with the recipe's loss and metrics.
class Evaluation {
 public:
  Evaluation(Session& session, const Recipe& recipe, const Network& network,
             const Dataset& dataset);

  /// {"metrics", "samples"} and what else the metrics give. Every sample counts once. With
  /// `detections` it is scored again in those boxes, under names that begin with "det_", and those
  /// predictions are the ones that are written.
  Json score(const Subset& subset, Outputs* outputs = nullptr,
             const Detections* detections = nullptr) const;
  /// The same for the first batch, quietly.
  Json rehearse(const Subset& subset) const;

 private:
  Json run(const Subset& subset, int64_t count, const std::string& label, Outputs* outputs,
           const Detections* detections = nullptr) const;

  Session& session_;
  const Recipe& recipe_;
  const Network& network_;
  const Dataset& dataset_;
  std::optional<Loss> loss_;
  std::deque<Metric> metrics_;
};

}  // namespace toolkit
