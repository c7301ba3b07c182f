// The detector that a run trains after its own network, on the boxes of the same data.
#pragma once

#include "host/jobs/plan.hpp"
#include "host/jobs/train.hpp"

namespace toolkit {

/// Whether the recipe's dataset can be read as whole images with their boxes, which it says by
/// having the option "boxes". Shards hold only what was packed.
bool can_train_detector(Session& session, const Recipe& recipe);

/// A new run's recipe, with the detector's part of the whole command's budget in it.
Recipe with_budget_shared(const Recipe& recipe, const Json& user, std::optional<double> budget,
                          const Registry& registry);

/// The plan for the detector of a run. It names no plugin if no installed planner has one.
TrainingPlan plan_detector(Session& session, const Recipe& recipe);

struct DetectorRequest {
  Recipe recipe;                       ///< Of the run that it belongs to.
  Json result;                         ///< What `train` returned for that run.
  Json user;                           ///< What the user has set in this command.
  fs::path resumed{};                  ///< What that run was resumed from, if it was.
  std::optional<TrainingPlan> plan{};  ///< If it has been made already.
  Limits limits{};                     ///< These, and the next two, are the whole command's.
  std::optional<double> budget{};
  Stopwatch clock{};
};

/// Begins the detector's run, or goes on with it, in this process alone. Returns `result`, with the
/// detector's under "detector".
Json train_detector(Session& session, const DetectorRequest& request);

}  // namespace toolkit
