#pragma once

#include <deque>
#include <string>

#include "host/recipe/phases.hpp"
#include "host/recipe/timeline.hpp"
#include "host/train/data_loader.hpp"
#include "host/train/schedule.hpp"
#include "host/train/starvation.hpp"
#include "host/train/training_step.hpp"
#include "host/weights/checkpoint.hpp"

namespace toolkit {

/// Takes a run's steps, phase after phase. All that it carries from one to the next is the model's
/// state, the step's own and its number. Every rank has one, and makes the same calls.
class TrainingLoop {
 public:
  /// Exchanges nothing with the other ranks.
  TrainingLoop(Session& session, World& world, const Recipe& recipe, const Dataset& dataset,
               const Subset& samples, Network& network);

  /// Tells the user what is to be trained, and warns of a schedule that cannot work.
  void describe() const;
  /// For a recipe in which the epochs from the present one on have other lengths. Between epochs.
  void reschedule();

  /// Shares the model out among the ranks, and initialises this one's part.
  void set_up();
  /// Whether a micro-batch of each phase stays within that share of this rank's GPU.
  bool fits(double share);
  /// Takes the training state and the place in the run. The weights are the caller's to load.
  void restore(const Checkpoint& checkpoint, const std::string& origin);
  /// Starts a new run after train.epochs_done, with whatever of the optimiser's state is given.
  void skip_done_epochs(const Tensors& training);
  /// What `restore` needs in a checkpoint's progress.
  Json progress() const;

  /// Loads a batch of each phase.
  void dry_run();

  /// Returns the step's first sample, on the ranks that load data. If asked to stop, it throws
  /// before the step begins.
  Record take_step();
  /// Whether to call `reduce` now. A GPU is waited for only when a line is to be logged.
  bool should_reduce() const;
  /// The reports of the steps since the last call. Throws if a loss was not finite.
  std::vector<StepReport> reduce();
  /// Goes back to the first step, with the weights as they are.
  void rewind();

  /// Whether the state is that of the end of a step, and has not been found faulty.
  bool is_whole() const { return whole_; }
  int64_t step() const { return step_; }
  const Timeline& timeline() const { return timeline_; }
  std::vector<int64_t> batch_sizes() const;
  /// How many samples that step takes, over all replicas.
  int64_t samples_at(int64_t step) const;
  /// Those of the steps from the present one on.
  int64_t samples_left() const;
  TrainingStep& training_step() { return *training_step_; }

 private:
  /// What may change from one epoch to another.
  struct Phase : PhaseRecipe {
    Phase(Session& session, const World& world, const Dataset& dataset, const Subset& samples,
          const Network& network, PhaseRecipe settings);

    Loss loss;
    DataLoader loader;
    Schedule schedule;
  };

  struct PendingStep {
    StepReport report;
    std::vector<Update> updates{};  ///< One for each scale.
    size_t logged = 0;              ///< That of the scale nearest to 1.
  };

  bool loads_data() const { return world_.chain().rank() == 0; }
  void schedule();
  static std::vector<Batch> first_batches(Phase& phase);
  Phase& enter_phase();
  void upload_to_rescale(const Phase& phase, Batch& batch) const;
  void update(const Phase& phase, std::vector<Batch> batches, PendingStep& taken);
  void check_starvation(const StarvationCheck::Seconds& step);
  StepReport reduce_step(const PendingStep& taken, int64_t step);

  Session& session_;
  World& world_;
  const Recipe& recipe_;
  const Dataset& dataset_;
  const Subset& samples_;
  const Network& network_;
  Model& model_;
  std::deque<Phase> phases_;
  Timeline timeline_;
  std::unique_ptr<TrainingStep> training_step_;

  Phase* phase_ = nullptr;  ///< The one whose loader is running.
  int64_t step_ = 0;        ///< Steps finished.
  std::vector<PendingStep> pending_;
  int64_t skipped_in_a_row_ = 0;
  bool whole_ = true;
  StarvationCheck starvation_;
};

}  // namespace toolkit
