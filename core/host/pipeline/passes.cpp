#include "host/pipeline/passes.hpp"

#include <ATen/record_function.h>

#include "host/ops/autocast.hpp"
#include "host/ops/batch_statistics.hpp"

namespace toolkit {

void train_whole(const Model& model, const BatchWork& work, at::ScalarType precision,
                 BatchStatistics& statistics) {
  std::vector<Record> outputs;
  for (size_t index = 0; index < work.inputs.size(); ++index) {
    RECORD_USER_SCOPE("forward");
    const Autocast autocast(model.state().device().type(), precision);
    StepContext step_context = work.step_contexts[index];
    step_context.statistics = &statistics;
    outputs.push_back(model.forward(work.inputs[index], step_context));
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
