#pragma once

#include <string>

#include "host/base/reporter.hpp"
#include "host/model/state.hpp"

namespace toolkit {

enum class Coverage : uint8_t {
  kWhole,     ///< Every tensor of the model must be there.
  kPartial,   ///< What is missing keeps its first values.
  kBackbone,  ///< The same for the backbone alone, under its own file's names.
};

struct LoadReport {
  Strings taken;
  Strings skipped;  ///< In the file, but without a place of that shape in the model.
  Strings missing;  ///< Wanted by the model, but not taken.
};

/// Copies `tensors` into the initialised state and reports the counts. `origin` names their file.
/// Throws, with the state untouched, if none match.
LoadReport load_weights(ModelState& state, const Tensors& tensors, Coverage coverage,
                        const std::string& origin, Reporter& reporter);

}  // namespace toolkit
