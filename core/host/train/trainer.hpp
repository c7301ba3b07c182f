#pragma once

#include <deque>
#include <optional>
#include <string>

#include "host/base/stopwatch.hpp"
#include "host/config/phases.hpp"
#include "host/infer/evaluation.hpp"
#include "host/report/trace.hpp"
#include "host/report/train_log.hpp"
#include "host/train/best.hpp"
#include "host/train/feed.hpp"
#include "host/train/optimizer.hpp"
#include "host/train/run_folder.hpp"
#include "host/train/schedule.hpp"
#include "host/train/train.hpp"
#include "host/weights/checkpoint.hpp"

namespace toolkit {

/// The training loop. All that it carries from step to step is the model's state, the optimiser's
/// and the step's number.
class Trainer {
 public:
  Trainer(Session& session, const Recipe& recipe, const Dataset& dataset, const SplitPlan& plan);

  Model& model() { return network_.model(); }
  void restore(const Checkpoint& checkpoint, const std::string& origin);
  /// Starts a new run after train.epochs_done, with whatever of the optimiser's state is given.
  void skip_done_epochs(const Tensors& training);

  /// Loads a batch of each phase and validates on one, to meet now what would fail hours in.
  void rehearse();

  /// `clock` is what `limits.seconds` is held against. See `train` for the result.
  Json run(const RunFolder& folder, const Limits& limits, const Stopwatch& clock);

  /// Takes `warm_up` steps and traces one more, going back to the first step if the run ends.
  /// Nothing is logged or saved, and the trainer is not fit to `run` afterwards.
  Trace profile(int64_t warm_up);

 private:
  /// What may change from one epoch to another.
  struct Phase : PhaseRecipe {
    Phase(const Trainer& trainer, PhaseRecipe settings);

    Loss loss;
    Feed feed;
    Schedule schedule;
  };

  /// What a call of `run` writes to.
  struct Run {
    const RunFolder& folder;
    TrainLog log;
    BestCheckpoints best;
    bool best_is_stale = false;  ///< Later weights were not validated.
    std::optional<int64_t> saved_step{};
    Stopwatch since_saved{};
  };

  ModelState& state() { return model().state(); }
  int64_t total_steps() const { return timeline_.total_steps(); }
  int64_t first_step() const {
    return timeline_.first_step_of(recipe_.get<int64_t>("train.epochs_done"));
  }
  bool validates() const { return plan_.val.size() > 0 && recipe_.get<bool>("eval.enabled"); }

  void loop(Run& run, const Limits& limits, const Stopwatch& clock);
  Phase& enter_phase();
  /// Also returns the step's first sample.
  std::pair<StepReport, Record> take_step();
  Terms update(const Phase& phase, const std::vector<Batch>& batches, const Moment& moment,
               double lr);
  void draw_sample(const Run& run, Record sample) const;
  void finish_epoch(Run& run);
  void validate(Run& run);
  void save_last(Run& run);
  void save_on_leaving(Run& run);
  Checkpoint snapshot(bool resumable) const;

  Session& session_;
  const Recipe& recipe_;
  const Dataset& dataset_;
  const SplitPlan& plan_;
  Network network_;
  Evaluation evaluation_;
  std::unique_ptr<Detections> detections_;
  std::deque<Phase> phases_;
  Timeline timeline_;
  Optimizer optimizer_;

  Phase* phase_ = nullptr;      ///< The one whose feed is running.
  int64_t step_ = 0;            ///< Steps finished.
  int64_t closed_step_ = 0;     ///< Where an epoch's validation and checkpoint were last finished.
  int64_t validated_step_ = 0;  ///< Where the last validation was.
  bool within_step_ = false;    ///< The state is half updated, and must not be saved.
};

}  // namespace toolkit
