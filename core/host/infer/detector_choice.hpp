// Which detector finds the boxes that a network looks into. docs/pose.md gives the order.
#pragma once

#include "host/run/trained.hpp"

namespace toolkit {

/// The folder, within a run's, of the detector that was trained with it.
inline constexpr const char* kOwnDetector = "detector";

/// What may stand in for a detector that the user has not named.
enum class DetectorFallback : uint8_t {
  kNone,
  kOwn,  ///< The one that was trained with the network. If that is missing, there is a warning.
  kAny,  ///< That one, which must be there, or else a pretrained one that the filter names.
};

/// The recipe with `detector.source` as a local path, fetched if need be, or null for no detector.
/// `origin` is the network's file of weights, if it has one, and `description` its task.
Recipe with_detector(Session& session, const Recipe& recipe, const Json& description,
                     const fs::path& origin, DetectorFallback fallback);
/// The same for a network that is to predict.
Recipe with_detector(Session& session, const TrainedNetwork& trained, DetectorFallback fallback);

}  // namespace toolkit
