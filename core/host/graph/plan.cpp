#include "host/graph/plan.hpp"

#include <ATen/core/LegacyTypeDispatch.h>

#include "host/graph/cpu_kernels.hpp"

namespace toolkit {

Plan::Plan(Recording recording) : recording_(std::move(recording)) {
  for (const Step& step : recording_.steps) actions_.push_back(action_for(step));
  schedule_drops();
}

Plan::Plan(Recording recording, CpuKernels& kernels)
    : recording_(std::move(recording)),
      actions_(kernels.actions_for(recording_)),
      memory_(recording_, actions_),
      arenas_(&kernels.arenas()),
      threads_(kernels::thread_count()) {
  schedule_drops();
}

bool Plan::fits(const Record& batch) const {
  return recording_.fits(batch) && (!threads_ || threads_ == kernels::thread_count());
}

void Plan::schedule_drops() {
  std::vector<bool> needed_later(recording_.values.size());
  for (const Port& port : recording_.outputs) needed_later[port.value] = true;
  drops_.resize(actions_.size());
  for (size_t index = actions_.size(); index-- > 0;) {
    for (const std::vector<int>* touched : {&actions_[index].reads, &actions_[index].writes}) {
      for (const int value : *touched) {
        if (!needed_later[value]) drops_[index].push_back(value);
        needed_later[value] = true;
      }
    }
  }
}

Record Plan::run(const Record& batch) const {
  // Nothing has gradients, so views need not be tracked.
  const at::AutoDispatchBelowADInplaceOrView below_autograd;
  Values values;
  values.reserve(recording_.values.size());
  for (const Value& value : recording_.values) values.push_back(value.constant);
  for (const Port& port : recording_.inputs) values[port.value] = batch.find(port.name)->tensor;
  MemoryPlan::Pass memory(memory_, arenas_);
  for (size_t index = 0; index < actions_.size(); ++index) {
    const Action& action = actions_[index];
    memory.allocate_for(index, values);
    action.run(values);
    // The kernels trust these shapes with their memory.
    for (const int value : action.writes) {
      if (values[value].sizes() == at::IntArrayRef(recording_.values[value].sizes)) continue;
      throw Failure("an operation was recorded with the shape [{}], but gave {}; {}",
                    c10::str(recording_.values[value].sizes), c10::str(values[value].sizes()),
                    "--set kernels=reference runs the model without recording it");
    }
    for (const int value : drops_[index]) values[value].reset();
  }
  Record outputs;
  for (const Port& port : recording_.outputs)
    outputs.set({port.name, values[port.value], port.role, port.batching});
  return outputs;
}

}  // namespace toolkit
