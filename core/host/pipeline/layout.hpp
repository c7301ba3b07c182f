#pragma once

#include <functional>
#include <vector>

#include "host/pipeline/pipeline.hpp"

namespace toolkit {

/// What measuring the stages takes. Only rank 0 asks for the micro-batches of a `batch`.
struct Trial {
  std::function<std::vector<Batch>()> batch;
  const Loss& loss;
  int64_t copies;  ///< How often each parameter is held: itself, its gradient, the optimiser's.
};

/// Cuts the model into the segments that the recipe's pipeline or recomputation needs, measuring
/// one stage at a time, and says how. Afterwards the model's state is this rank's part, and is not
/// initialised. All ranks call it.
std::vector<int64_t> lay_out(Model& model, World& world, const Recipe& recipe,
                             const PipelineOptions& options, const Trial& trial);

}  // namespace toolkit
