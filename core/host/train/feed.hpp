#pragma once

#include <optional>
#include <vector>

#include "host/data/collate.hpp"
#include "host/data/prefetcher.hpp"
#include "host/data/splits.hpp"
#include "host/model/network.hpp"

namespace toolkit {

/// The training batches. A sample is a function of the seed, the epoch and its position alone, so
/// neither the workers nor the step at which feeding starts can change it.
class Feed {
 public:
  Feed(Session& session, const Recipe& recipe, const Dataset& dataset, const Subset& subset,
       const Network& network);

  int64_t steps_per_epoch() const { return (per_epoch_ + per_step_ - 1) / per_step_; }

  /// Starts the workers, at a step counted from 0.
  void start(int64_t step);
  /// The batches of the next step.
  std::vector<Batch> next();

 private:
  std::vector<Record> prepare(int64_t index) const;

  Session& session_;
  const Recipe& recipe_;
  const Dataset& dataset_;
  const Subset& subset_;
  const Network& network_;
  RandomKey key_;
  bool skip_bad_;
  int64_t batch_size_;
  int64_t per_step_;
  int64_t per_epoch_;
  int64_t position_ = 0;
  std::optional<Prefetcher<std::vector<Record>>> loader_;
};

}  // namespace toolkit
