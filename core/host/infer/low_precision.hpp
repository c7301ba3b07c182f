// Making a trained network ready for the recipe's eval.precision. docs/precision.md has the rules.
#pragma once

#include "host/graph/predictor.hpp"
#include "host/infer/calibration_data.hpp"

namespace toolkit {

/// Whether eval.precision asks for fewer than 32 bits, which only a recorded pass gives.
bool asks_for_low_precision(const Recipe& recipe);

/// Throws, with the cause, unless the recipe's device and kernels can compute in its precision.
void require_precision(const Recipe& recipe);

/// For a low precision on the CPU: throws if the model would be called as it is, in float32.
void require_recorded(const Predictor& predictor, const Record& batch);

/// How to come by a calibration that is not stored.
struct CalibrationRequest {
  /// Takes the place of the network's training data, if that is not at hand. May be empty.
  CalibrationData fallback{};
  /// Whether a calibration on the fallback is stored too.
  bool stores_fallback = false;
  bool stores = true;      ///< If not, nothing is written.
  OutputRequest output{};  ///< Where to store it, unless the network's run can take it.
  Json description{};      ///< The task, if it is not the checkpoint's.

  /// For a network that helps this one, and takes the sources as `adapt` leaves them.
  CalibrationRequest for_helper(std::function<Record(const Record&)> adapt) const;
};

/// Gives the network its stored calibration, or else makes one and stores that. Its weights must
/// not have been moved into a model yet. Returns the calibrated copy that was read or written, if
/// there is one.
fs::path ensure_calibration(Session& session, TrainedNetwork& trained,
                            const CalibrationRequest& request = {});

/// `require_precision`, and for int8 `ensure_calibration`.
fs::path prepare_precision(Session& session, TrainedNetwork& trained,
                           const CalibrationRequest& request = {});

}  // namespace toolkit
