#pragma once

#include <deque>
#include <optional>
#include <string>

#include "host/data/splits.hpp"
#include "host/distributed/world.hpp"
#include "host/infer/first_stage.hpp"
#include "host/infer/review.hpp"
#include "host/network/network.hpp"

namespace toolkit {

class Companions;
class Pipeline;
class Results;
struct Inference;

/// Scores a network on a dataset with the recipe's loss and metrics.
class Evaluation {
 public:
  Evaluation(Session& session, const Recipe& recipe, const Network& network,
             const Dataset& dataset);

  /// From now on every rank makes the same calls and gets the same scores, and each replica
  /// predicts a share of the samples, through its `pipeline`. There can then be no outputs.
  void share_out(World& world, Pipeline* pipeline);

  /// What to do besides scoring. Any may be null.
  struct Extras {
    Results* outputs = nullptr;
    /// Each sample is scored again in these boxes, under names that begin with "det_", and those
    /// predictions are the ones that are written.
    const FirstStage* first_stage = nullptr;
    Review* review = nullptr;  ///< Of all ranks' samples on rank 0, and without the first stage.
    const Companions* companions = nullptr;
  };

  /// {"metrics", "samples"} and what else the metrics give. Every sample counts once.
  Json score(const Subset& subset, const Extras& extras) const;
  /// The same for the first batch, quietly.
  Json dry_run(const Subset& subset) const;

 private:
  struct Tallies;

  void tally(Tallies& tallies, const Subset& subset, int64_t begin, Inference inference,
             const Extras& extras) const;
  Json summarize(const Tallies& tallies, const Subset& subset, const Extras& extras) const;
  Json run(const Subset& subset, int64_t count, const std::string& label,
           const Extras& extras) const;

  Session& session_;
  const Recipe& recipe_;
  const Network& network_;
  const Dataset& dataset_;
  std::optional<Loss> loss_;
  std::deque<Metric> metrics_;
  World alone_;
  World* world_ = &alone_;
  Pipeline* pipeline_ = nullptr;  ///< Set if the model is split.
};

}  // namespace toolkit
