#pragma once

#include <memory>
#include <vector>

#include "host/infer/inference.hpp"
#include "host/infer/low_precision.hpp"
#include "host/run/trained.hpp"

namespace toolkit {

/// The other networks that a trained one predicts with: the first stage of its cascade, and those
/// of its ensemble that prepare their inputs in ways of their own. Thread-safe.
class Companions {
 public:
  Companions(Session& session, const TrainedNetwork& trained,
             const CalibrationRequest& calibration = {});
  Companions(const Companions&) = delete;
  Companions& operator=(const Companions&) = delete;
  ~Companions();

  /// The source, with the first stage's mask as "previous_mask".
  Record attach(Record source) const;
  /// Gives the mean of all networks' heatmaps, for the codec to refine. Empty without partners.
  Combine combine() const;

 private:
  class Opened;

  std::unique_ptr<Opened> previous_stage_;
  std::vector<std::unique_ptr<Opened>> partners_;
};

}  // namespace toolkit
