// Which data toolkit-eval scores a network on.
#pragma once

#include "host/data/splits.hpp"
#include "host/infer/calibration_data.hpp"
#include "host/run/trained.hpp"

namespace toolkit {

/// Other data may be of another format. If it is of the same, it keeps that format's options.
Recipe recipe_for_data(Session& session, const TrainedNetwork& trained, const Json& user);

/// If no split is named, the one that the network was validated on; for other data, the first of
/// "val" and "test" that exists, or the only one. Warns if it was trained on.
Subset choose_subset(const Dataset& dataset, const Recipe& recipe, const TrainedNetwork& trained,
                     const std::string& split, Reporter& reporter);

/// What of this data a network may be calibrated on: its training split, or else any other, less
/// what is `scored`. If nothing else is left, that itself, with a warning once it is used.
CalibrationData data_beside(Session& session, const Dataset& dataset, const Recipe& recipe,
                            const Subset& scored);

}  // namespace toolkit
