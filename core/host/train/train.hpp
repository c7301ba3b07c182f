#pragma once

#include <optional>

#include "host/base/files.hpp"
#include "host/components/session.hpp"
#include "host/config/recipe.hpp"

namespace toolkit {

/// Where a run stops early, with a checkpoint and without a change to its schedule.
struct Limits {
  std::optional<int64_t> steps;  ///< Counted from the run's start.
  std::optional<double> seconds;
};

struct TrainRequest {
  Recipe recipe;
  fs::path out{};     ///< If empty, the resumed run's folder, or else a new one under runs/.
  fs::path resume{};  ///< A run folder or a checkpoint, whose recipe `recipe` must be.
  Limits limits{};
  bool profile = false;  ///< Trace a step to output.prof in `out`, and keep nothing else.
  std::string remote{};  ///< The address in object storage that `out` is uploaded to, if any.
};

/// The plugin of the run that `resume` would continue.
std::string resumed_plugin(const fs::path& resume);

/// The recipe stored at `resume`, with the user's changes. Throws for those that would make it
/// another run.
Recipe resumed_recipe(const fs::path& resume, const Json& user, const Session& session);

/// Trains. Returns {"out", "step", "finished", "last", "best", "metrics"}, the last two if there
/// are any, and "remote" if the run is uploaded. If asked to stop, it writes a checkpoint and
/// throws Cancelled. With `profile`, returns {"trace", "operations"}: the file, and
/// `total_by_operation`'s list.
Json train(const Session& parent, const TrainRequest& request);

}  // namespace toolkit
