// What a run continues from, and what may change when it does.
#pragma once

#include "host/plugin/session.hpp"
#include "host/recipe/recipe.hpp"
#include "host/run/run_folder.hpp"
#include "host/weights/checkpoint.hpp"

namespace toolkit {

/// The checkpoint that a run goes on from, which is read once.
class ResumePoint {
 public:
  /// `given` is a run's folder or a checkpoint. Throws unless that can be resumed.
  explicit ResumePoint(fs::path given);

  const fs::path& given() const { return given_; }
  const Checkpoint& checkpoint() const { return checkpoint_; }

  /// The stored recipe, with the user's changes. Throws for those that would make it another run,
  /// and warns of those that change its result.
  Recipe recipe(const Json& user, const Session& session) const;

  /// For when the run's folder has been locked: until then, its process may have saved again.
  void reload_if_replaced();
  /// Throws if going on in `folder` would overwrite later checkpoints.
  void require_latest(const RunFolder& folder) const;

 private:
  fs::path given_;
  fs::path file_;
  fs::file_time_type written_;
  Checkpoint checkpoint_;
};

}  // namespace toolkit
