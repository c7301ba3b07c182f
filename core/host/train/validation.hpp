#pragma once

#include "host/infer/evaluation.hpp"

namespace toolkit {

/// Scores a network that is in training. Every rank has one, and makes the same calls.
class Validation {
 public:
  struct Result {
    Json scores;
    Json review;  ///< For the report, and the score threshold.
  };

  /// `recipe` is the run's, and may change between calls.
  Validation(Session& session, World& world, const Recipe& recipe, const Network& network,
             const Dataset& dataset, const Subset& samples);

  /// Once the model is laid out. `pipeline` may be null.
  void share_out(Pipeline* pipeline) { evaluation_.share_out(world_, pipeline); }
  /// Scores one batch, and throws unless that gives the scores which choose the best checkpoints.
  void dry_run();
  /// What the dry run suggests that all samples take, if each is cut into windows; otherwise 0.
  double seconds_of_windows() const { return seconds_of_windows_; }
  /// Of the weights that the model has now. `progress` is the training loop's.
  Result score(const Json& progress);

 private:
  void take_recipe(Json tree);

  Session& session_;
  World& world_;
  const Recipe& run_recipe_;
  const Network& network_;
  const Dataset& dataset_;
  const Subset& samples_;
  Recipe recipe_;  ///< With the crop of the phase that is validated.
  Evaluation evaluation_;
  std::unique_ptr<FirstStage> first_stage_;
  double seconds_of_windows_ = 0;
};

}  // namespace toolkit
