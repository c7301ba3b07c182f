#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace toolkit {

/// Where a run stops early, with a checkpoint and without a change to its schedule.
struct Limits {
  std::optional<int64_t> steps;  ///< Counted from the run's start.
  std::optional<double> seconds;
};

/// Where a run's steps fall, when each phase has epochs of its own length. All count from 0.
class Timeline {
 public:
  struct Place {
    size_t phase;
    int64_t epoch;
    int64_t iteration;
    int64_t steps_per_epoch;

    /// The step, had every epoch been as long as this one.
    int64_t even_step() const { return epoch * steps_per_epoch + iteration; }
  };

  explicit Timeline(int64_t epochs) : epochs_(epochs) {}

  /// Phases are added in order, the first at epoch 0.
  void add_phase(int64_t first_epoch, int64_t steps_per_epoch) {
    spans_.push_back(
        {first_epoch, spans_.empty() ? 0 : first_step_of(first_epoch), steps_per_epoch});
  }

  /// Renumbers the steps, for a run that began within it or whose earlier steps had another size.
  void shift(int64_t steps) {
    for (Span& span : spans_) span.first_step += steps;
  }

  int64_t epochs() const { return epochs_; }
  int64_t total_steps() const { return first_step_of(epochs_); }

  int64_t first_step_of(int64_t epoch) const {
    size_t phase = spans_.size() - 1;
    while (phase > 0 && spans_[phase].first_epoch > epoch) --phase;
    const Span& span = spans_[phase];
    return span.first_step + (epoch - span.first_epoch) * span.steps_per_epoch;
  }

  Place locate(int64_t step) const {
    size_t phase = spans_.size() - 1;
    while (phase > 0 && spans_[phase].first_step > step) --phase;
    const Span& span = spans_[phase];
    const int64_t within = step - span.first_step;
    return {phase, span.first_epoch + within / span.steps_per_epoch, within % span.steps_per_epoch,
            span.steps_per_epoch};
  }

 private:
  struct Span {
    int64_t first_epoch;
    int64_t first_step;
    int64_t steps_per_epoch;
  };

  int64_t epochs_;
  std::vector<Span> spans_;
};

}  // namespace toolkit
