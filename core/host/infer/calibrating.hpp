#pragma once

#include "host/infer/calibration_data.hpp"

namespace toolkit {

/// Runs the network in float32 on a fixed draw of a few dozen of its inputs: whole samples, windows
/// or tiles, as `recipe` would have it predict. Throws if the data gives it no input.
std::shared_ptr<const Calibration> calibrate(Session& session, const Recipe& recipe,
                                             const Network& network, const CalibrationData& data);

}  // namespace toolkit
