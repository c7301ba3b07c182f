#pragma once

#include <optional>
#include <string>

#include "host/base/stopwatch.hpp"
#include "host/report/trace.hpp"
#include "host/run/resume.hpp"
#include "host/train/pacer.hpp"
#include "host/train/run_writer.hpp"
#include "host/train/training_loop.hpp"
#include "host/train/validation.hpp"

namespace toolkit {

/// The training loop: steps, and between them validation and checkpoints. Every rank has one, and
/// makes the same calls.
class Trainer {
 public:
  /// Exchanges nothing with the other ranks. A budget changes the recipe.
  Trainer(Session& session, World& world, Recipe& recipe, const Dataset& dataset,
          const SplitPlan& plan, at::Device device);

  /// Gives the model its state: the checkpoint's, or without one the recipe's pretrained weights.
  void begin(const std::optional<ResumePoint>& resume);

  /// Loads a batch of each phase and validates on one, to meet now what would fail hours in.
  void dry_run();

  /// For a new run: tells the user how long it will take. With a `budget`, in the seconds of
  /// `clock`, that is how long its epochs are made to take, now and as it goes on.
  void pace(const Stopwatch& clock, std::optional<double> budget);
  void describe() const { loop_.describe(); }

  /// Gives rank 0's `folder` a checkpoint, and returns true, unless it has one. With that as its
  /// first file, a folder is at all times either free or can be resumed.
  bool save_if_new(const RunFolder* folder);

  /// Only rank 0 has a `folder`, and a result; see `train` for that. `clock` is what
  /// `limits.seconds` is held against.
  Json run(const RunFolder* folder, const Limits& limits, const Stopwatch& clock);

  /// Takes `warm_up` steps and traces one more, going back to the first step if the run ends.
  /// Nothing is logged or saved, and the trainer is not fit to `run` afterwards.
  Trace profile(int64_t warm_up);

 private:
  enum class Contents : uint8_t { kWeights, kAverage, kResumable };

  int64_t step() const { return loop_.step(); }
  int64_t total_steps() const { return loop_.timeline().total_steps(); }
  bool validates() const { return plan_.val.size() > 0 && recipe_.get<bool>("eval.enabled"); }

  void restore(const Checkpoint& checkpoint, const std::string& origin);
  void require_same(const Json& own);
  void loop(const Limits& limits, const Stopwatch& clock);
  void log_steps();
  void finish_epoch();
  bool has_lost_patience();
  void validate();
  /// Lets the writer keep the model as a best checkpoint.
  void offer(Contents contents, const Validation::Result& result);
  void save_last();
  void save_on_leaving();
  void write_report();
  void report_partitions(int64_t steps);

  /// Runs `work` on the rank that writes. If it fails, the ranks can still save a checkpoint.
  void write(const std::function<void()>& work);
  /// Runs `work` with the averaged weights in the model.
  void with_average(const std::function<void()>& work);
  /// Gathers the partitions' state on rank 0, and calls `use` there.
  void with_snapshot(Contents contents, const std::function<void(const Checkpoint&)>& use);

  Session& session_;
  World& world_;
  Recipe& recipe_;
  const Dataset& dataset_;
  const SplitPlan& plan_;
  Network network_;
  Validation validation_;
  TrainingLoop loop_;
  std::optional<Pacer> pacer_;
  std::unique_ptr<RunWriter> writer_;

  int64_t closed_step_ = 0;     ///< Where an epoch's validation and checkpoint were last finished.
  int64_t validated_step_ = 0;  ///< Where the last validation was.
  Validation::Result validated_;  ///< What it gave, if this process made it.
  Json backbone_;                 ///< The hub's file that the run began from, if any.
  std::optional<int64_t> saved_step_;
  bool stopped_early_ = false;
  Stopwatch since_saved_;
};

}  // namespace toolkit
