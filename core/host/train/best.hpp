#pragma once

#include <map>
#include <vector>

#include "host/base/reporter.hpp"
#include "host/recipe/recipe.hpp"
#include "host/run/run_folder.hpp"
#include "host/weights/checkpoint.hpp"

namespace toolkit {

/// A run's best checkpoint, and if the recipe asks, one for each class. Each file holds the scores
/// that it must be beaten by, so a resumed run goes on where it was.
class BestCheckpoints {
 public:
  BestCheckpoints(const RunFolder& folder, const Recipe& recipe, Reporter& reporter);

  /// Throws unless the scores have those by which the recipe chooses.
  static void require_scores(const Recipe& recipe, const Json& scores);

  /// Writes the weights to each file that these scores improve on. A tie goes to the later weights,
  /// which have trained longer.
  void offer(const Json& scores, const Checkpoint& weights);
  /// Writes best.safetensors without scores.
  void replace(const Checkpoint& weights);

  /// What best.safetensors says of itself; null if there is none.
  const Json& progress() { return stored(folder_.path() / run_layout::kBest); }

 private:
  Json& stored(const fs::path& file);
  /// Stores the weights once, under all these names.
  void store(const std::vector<fs::path>& files, const Checkpoint& weights);

  const RunFolder& folder_;
  const Recipe& recipe_;
  Reporter& reporter_;
  std::map<fs::path, Json> progress_;
};

}  // namespace toolkit
