#pragma once

#include <optional>
#include <vector>

#include "host/data/cache.hpp"
#include "host/data/prefetcher.hpp"
#include "host/data/splits.hpp"
#include "host/network/network.hpp"
#include "host/record/collate.hpp"

namespace toolkit {

/// The training batches. A sample is a function of the seed, the epoch and its position alone, so
/// neither the workers, the ranks nor the step at which feeding starts can change it. Of W
/// replicas, number r takes the positions r, r + W and so on, and an epoch is filled up to a
/// multiple of W with its first samples.
class DataLoader {
 public:
  DataLoader(Session& session, const Recipe& recipe, const Dataset& dataset, const Subset& subset,
             const Network& network, int64_t replica = 0, int64_t replicas = 1);

  int64_t steps_per_epoch() const { return (per_epoch_ + per_step_ - 1) / per_step_; }

  /// How many of an epoch's positions a whole step takes, over all replicas.
  int64_t positions_per_step() const { return per_step_ * replicas_; }

  int64_t samples_per_step() const { return positions_per_step() * draws_; }

  /// Starts the workers, at a step counted from 0 as if this loader had served every epoch. Plugins
  /// are told a step that is greater by `offset`.
  void start(int64_t step, int64_t offset = 0);
  /// Ends the workers, and frees the cache.
  void stop();
  /// The micro-batches of the next step.
  std::vector<Batch> next();
  const Transforms& transforms() const { return transforms_; }

 private:
  std::vector<Batch> collate_step();
  /// Number `index` of the step.
  Batch batch_of(std::vector<Record> samples, int64_t index) const;
  std::vector<Record> prepare(int64_t index, int64_t offset);
  /// What the transforms before the first random one make of a source.
  std::vector<Record> load_fixed(int64_t position, const StepContext& step_context);
  /// What the transforms and the codec make of a source; nothing if it is skipped.
  std::vector<Record> load(int64_t position, const StepContext& step_context);

  Session& session_;
  const Recipe& recipe_;
  const Dataset& dataset_;
  const Subset& subset_;
  const Network& network_;
  Transforms transforms_;
  SampleCache cache_;
  RandomKey key_;
  bool skip_bad_;
  bool defers_;  ///< Not with a cache, which is for keeping decoded images.
  bool feeds_gpu_;
  bool sends_bytes_;  ///< Not in a pipeline, whose other ranks need the images themselves.
  int64_t replica_;
  int64_t replicas_;
  int64_t epoch_samples_;  ///< 0 if an epoch is one pass.
  int64_t draws_;          ///< How often each source is transformed.
  int64_t batch_size_;     ///< In this replica's sources, as are the next three.
  int64_t per_step_;
  int64_t per_epoch_ = 0;
  int64_t step_ = 0;  ///< The next to be collated, as plugins are told it.
  int64_t epoch_ = 0;
  int64_t position_ = 0;
  std::optional<Prefetcher<std::vector<Record>>> loader_;
  std::optional<Prefetcher<std::vector<Batch>>> steps_;  ///< For a GPU. It reads `loader_`.
};

}  // namespace toolkit
