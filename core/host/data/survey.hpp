// Reads samples to find what their annotations cannot show: files that are damaged or of another
// size, classes that a split lacks, duplicates between splits, and what the codec has to say.
#pragma once

#include <functional>

#include "host/data/splits.hpp"

namespace toolkit {

/// Called on any thread with a sample and its position in its split.
using SampleCheck = std::function<void(const Record&, int64_t)>;

/// Reads every sample, and hands it to `check` if there is one. The problems are left in the
/// session.
void survey_all(Session& session, const Recipe& recipe, const Dataset& dataset,
                const SampleCheck& check);

/// The same for a bounded number of the samples that a run uses, which are the same every time.
/// Returns [position, image's digest, labels' digest] for those
/// that are sound, under "train" and "val", and under "findings" how many problems it added itself.
Json survey_quickly(Session& session, const Recipe& recipe, const Dataset& dataset,
                    const SplitPlan& plan);

/// Surveys the user's data quickly, and reports the problems. Returns the digests, with how many
/// "flaws" the dataset has reported in samples that it can read: `flaws` on opening, and more here.
Json check_before_training(Session& session, const Recipe& recipe, const Dataset& dataset,
                           const SplitPlan& plan, int64_t flaws);

}  // namespace toolkit
