// Which layers of a replay multiply in bfloat16 or int8, and how the values between them are held.
#pragma once

#include "host/graph/calibration.hpp"
#include "host/graph/fused.hpp"

namespace toolkit {

struct LowPrecision {
  kernels::Arithmetic arithmetic = kernels::Arithmetic::kFloat32;
  std::shared_ptr<const Calibration> calibration{};  ///< For int8.

  /// What a chain that begins with `step` multiplies in, as the encoding of its input.
  kernels::Encoding input_for(const Recording& recording, const Step& step,
                              const Chain& chain) const;
};

/// How each value is held, once the chains have their encodings. It is narrow only if its maker can
/// write it so and none of its users needs floats. Those that want another encoding convert it.
std::vector<kernels::Encoding> encodings_for(const Recording& recording,
                                             const std::vector<Work>& works,
                                             kernels::Arithmetic arithmetic);

}  // namespace toolkit
