#include "host/pipeline/passes.hpp"

#include <ATen/record_function.h>

#include "host/ops/autocast.hpp"
#include "host/ops/batch_statistics.hpp"

namespace toolkit {

Record forward_whole(const Model& model, const Record& inputs, StepContext step_context,
                     at::ScalarType precision, BatchStatistics& statistics) {
  RECORD_USER_SCOPE("forward");
  const Autocast autocast(model.state().device().type(), precision);
  step_context.statistics = &statistics;
  return model.forward(inputs, step_context);
}

void train_whole(const Model& model, const BatchWork& work, at::ScalarType precision,
                 BatchStatistics& statistics) {
  std::vector<Record> outputs;
  outputs.reserve(work.inputs.size());
  for (size_t index = 0; index < work.inputs.size(); ++index) {
    outputs.push_back(
        forward_whole(model, work.inputs[index], work.step_contexts[index], precision, statistics));
  }
  for (int64_t index = std::ssize(outputs) - 1; index >= 0; --index) {
    if (index == 0 && work.before_last_backward) work.before_last_backward();
    const at::Tensor objective = work.objective(index, std::exchange(outputs[index], {}));
    RECORD_USER_SCOPE("backward");
    objective.backward();
  }
  statistics.commit();
}

}  // namespace toolkit
