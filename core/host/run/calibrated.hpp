// Checkpoints that hold an int8 calibration beside their weights. docs/precision.md has the rules.
#pragma once

#include "host/run/trained.hpp"

namespace toolkit {

/// Where the run that the network belongs to keeps its calibrated copy; empty without a run.
fs::path calibrated_file_in_run(const TrainedNetwork& trained);

/// The calibration in that file, if it is of the network's weights. Null if it is of others, or if
/// there is no such file. Throws if the file is damaged, or is no calibrated checkpoint.
std::shared_ptr<const Calibration> calibration_in(const fs::path& file,
                                                  const TrainedNetwork& trained);

/// The calibration that the network has been given, or that its checkpoint holds, or that its run
/// keeps for these weights; or else null. The weights must not have been moved into a model yet.
std::shared_ptr<const Calibration> stored_calibration(const TrainedNetwork& trained);

/// Whether the user has left the network, and the preparation of its inputs, as they were trained.
bool is_as_trained(const TrainedNetwork& trained);

/// Writes the network with its calibration, and without training state. `description` is the task,
/// for weights that came without one.
void save_calibrated(const fs::path& file, const TrainedNetwork& trained, const Json& description);

}  // namespace toolkit
