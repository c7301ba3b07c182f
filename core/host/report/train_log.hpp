#pragma once

#include <optional>

#include <c10/core/Device.h>

#include "host/base/files.hpp"
#include "host/base/json.hpp"
#include "host/base/reporter.hpp"
#include "host/recipe/timeline.hpp"
#include "host/report/meters.hpp"
#include "host/report/tensorboard.hpp"

namespace toolkit {

struct TrainLogOptions {
  fs::path folder;
  Timeline timeline;
  std::vector<int64_t> batch_sizes;  ///< One for each phase.
  int64_t every = 0;                 ///< Steps between lines; 0 logs only an epoch's last.
  bool tensorboard = false;
  int64_t replicas = 1;
  at::Device device = at::kCPU;  ///< Whose peak memory is logged.
};

/// A run's figures, as log lines, a progress bar, metrics.jsonl and TensorBoard events. Steps and
/// epochs are counted from 1 in all of them.
class TrainLog {
 public:
  TrainLog(TrainLogOptions options, Reporter& reporter);

  /// Whether a line is written after the step at that place.
  static bool ends_line(const Timeline::Place& place, int64_t every);

  /// Between epochs, for a run whose later ones have got other lengths.
  void reschedule(Timeline timeline, std::vector<int64_t> batch_sizes) {
    options_.timeline = std::move(timeline);
    options_.batch_sizes = std::move(batch_sizes);
  }
  void step(int64_t step, const StepReport& report);
  /// Writes what a run that stops within an epoch has not yet logged.
  void close_epoch();
  void evaluation(int64_t step, const Json& scores);

 private:
  int64_t epoch_of(int64_t step) const { return options_.timeline.locate(step - 1).epoch + 1; }
  std::string time_left() const;
  void write_pending();

  TrainLogOptions options_;
  Reporter& reporter_;
  File lines_;
  std::optional<EventFile> events_;
  std::optional<EpochMeters> epoch_;
  std::vector<StepReport> pending_;  ///< The steps since the last line.
  int64_t step_ = 0;
};

}  // namespace toolkit
