#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/plugin/kinds.hpp"
#include "host/recipe/recipe.hpp"

namespace toolkit {

/// Some samples of one of a dataset's splits.
struct Subset {
  std::string split;
  std::vector<int64_t> indices{};
  Strings names{};

  int64_t size() const { return std::ssize(indices); }
};

Subset whole_split(const Dataset& dataset, const std::string& split);

/// What a run trains and validates on.
struct SplitPlan {
  Subset train;
  Subset val;  ///< Empty if the run has no validation.
  bool held_out = false;
  /// Of the training split, since they belong with validation or test samples.
  Subset left_out{};
  Json contents{};  ///< What `check_before_training` found in the samples.

  /// Changes with the names or the order of the samples.
  std::string fingerprint() const;
};

enum class Side : uint8_t { kTrain, kHeldOut, kLeftOut };

/// `sides` has one for each sample of `pool`. It validates on `val` unless some are held out.
SplitPlan plan_of_sides(const Dataset& dataset, const Subset& pool, const std::vector<Side>& sides,
                        Subset val);

/// Follows the recipe's `data` keys. A function of those, the seed and the dataset alone.
SplitPlan plan_splits(const Dataset& dataset, const Recipe& recipe, Reporter& reporter);

/// Sample `position` of the subset. With `skip_bad`, one that cannot be read is reported as a
/// problem instead of thrown.
std::optional<Record> load_sample(Session& session, const Dataset& dataset, const Subset& subset,
                                  int64_t position, bool skip_bad);

}  // namespace toolkit
