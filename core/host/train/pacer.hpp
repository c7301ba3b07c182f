#pragma once

#include <optional>

#include "host/base/stopwatch.hpp"
#include "host/train/pace.hpp"
#include "host/train/training_loop.hpp"

namespace toolkit {

/// Times a run, and with a budget gives its epochs the length that makes it end then. The lengths
/// go into the recipe, so the run can be resumed and repeated. Every rank makes the same calls, and
/// takes rank 0's times.
class Pacer {
 public:
  /// `budget` is in the seconds of `clock`. `validation_samples` is 0 if the run does not validate.
  Pacer(Session& session, World& world, Recipe& recipe, TrainingLoop& loop,
        int64_t validation_samples, const Stopwatch& clock, std::optional<double> budget);

  /// Times a few steps, which it then takes back. Returns when the run is expected to end. A
  /// validation is taken to last at least `least_validation` seconds, until one has been timed.
  double start(const ModelState& state, double least_validation);

  void add_step(double seconds);
  void add_validation(double seconds) { pace_.validation = seconds; }
  void add_checkpoint(double seconds) { pace_.checkpoint = seconds; }
  /// Between epochs. Returns whether the run would have missed its budget, and has a new recipe.
  bool correct();

 private:
  WorkLeft work_left() const;
  bool fit(double tolerance);

  Session& session_;
  World& world_;
  Recipe& recipe_;
  TrainingLoop& loop_;
  int64_t validation_samples_;
  const Stopwatch& clock_;
  std::optional<double> budget_;
  Pace pace_;
  double epoch_seconds_ = 0;  ///< Of the steps since the last correction.
  int64_t epoch_samples_ = 0;
};

}  // namespace toolkit
