// What a checkpoint remembers of its run's samples: which were on which side, and what they held.
#pragma once

#include <optional>
#include <string>

#include "host/data/splits.hpp"
#include "host/weights/checkpoint.hpp"

namespace toolkit {

/// The keys "samples", "split" and "contents" of a checkpoint's progress.
Json plan_to_store(const SplitPlan& plan);

/// The plan of the checkpoint's run, if it is stored, the dataset has samples of the same names,
/// and the recipe asks for no other. Groups are not looked for again, since a mended file may join
/// one.
std::optional<SplitPlan> stored_plan(const Dataset& dataset, const Recipe& recipe,
                                     const Checkpoint& checkpoint);

/// Throws if a sample holds something else than it did for the checkpoint. One that could not be
/// read then may, and so may one more for each flaw of the dataset that has been mended since.
void require_same_contents(const SplitPlan& plan, const Checkpoint& checkpoint,
                           const std::string& origin);

/// Judged by a few of them. True if the checkpoint cannot tell.
bool has_same_images(const Dataset& dataset, const SplitPlan& plan, const Checkpoint& checkpoint);

}  // namespace toolkit
