#pragma once

#include <functional>
#include <optional>

#include "host/base/error.hpp"
#include "host/base/files.hpp"
#include "host/base/stopwatch.hpp"
#include "host/distributed/launch.hpp"
#include "host/plugin/session.hpp"
#include "host/recipe/recipe.hpp"
#include "host/recipe/timeline.hpp"
#include "host/run/resume.hpp"

namespace toolkit {

struct TrainRequest {
  Recipe recipe;
  fs::path out{};  ///< If empty, the resumed run's folder, or else a new one under runs/.
  std::optional<ResumePoint> resume{};  ///< If set, `recipe` must be its recipe.
  Limits limits{};
  Strings plan{};                  ///< What a planner chose, and why.
  std::optional<double> budget{};  ///< When the run is to end, in the seconds of `clock`.
  Stopwatch clock{};
  bool profile = false;  ///< Trace a step to output.prof in `out`, and keep nothing else.
  std::string remote{};  ///< The address in object storage that `out` is uploaded to, if any.
  Launch launch{};       ///< This process's rank. It must not be one that spawns.
  /// Must end the process. Called, on another thread, if a rank has failed and this one is stuck.
  std::function<void(const Error&)> abandon{};
};

/// Trains. Returns {"out", "step", "finished", "last", "best", "metrics"}, the last two if there
/// are any, and "remote" if the run is uploaded. If asked to stop, it writes a checkpoint and
/// throws Cancelled. With `profile`, returns {"trace", "operations"}: the file, and
/// `total_by_operation`'s list. Any rank but the first returns null.
Json train(const Session& parent, TrainRequest request);

}  // namespace toolkit
