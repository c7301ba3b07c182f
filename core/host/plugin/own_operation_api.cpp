#include <torch/csrc/autograd/custom_function.h>

#include "host/ops/deferred.hpp"
#include "host/ops/device.hpp"
#include "host/ops/observer.hpp"
#include "host/plugin/call.hpp"
#include "host/plugin/pass_watcher.hpp"
#include "host/plugin/sized.hpp"
#include "host/record/record.hpp"

namespace toolkit {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

/// One use of an operation. Its records only name the tensors, which autograd keeps.
struct Application : torch::CustomClassHolder {
  Application(const tk_own_operation& own, Call& call)
      : operation(sized_copy(own, "an own operation", &tk_own_operation::name,
                             &tk_own_operation::forward, &tk_own_operation::backward)),
        session(call.session),
        step_context{call.mode == TK_MODE_TRAIN, call.epoch, call.step, call.key / "own"} {}

  template <class Function, class... Records>
  Record run(Function function, const Records&... records) const {
    Call call(session, step_context);
    call.cancellable = false;
    Record results;
    if (const tk_status status = function(&call, &records..., &results); status != TK_OK)
      throw_error(status, fmt::format("the operation '{}': {}", operation.name, call.error));
    return results;
  }

  const tk_own_operation operation;
  Session& session;
  StepContext step_context;
  Record inputs;
  Record outputs;
};

variable_list take_tensors(Record& record) {
  variable_list tensors;
  for (Field& field : record.fields)
    tensors.push_back(materialized(std::exchange(field.tensor, {})));
  return tensors;
}

Record with_tensors(Record record, at::TensorList tensors) {
  for (size_t i = 0; i < tensors.size(); ++i) record.fields[i].tensor = tensors[i];
  return record;
}

struct OwnFunction : torch::autograd::Function<OwnFunction> {
  static variable_list forward(AutogradContext* context, at::TensorList inputs,
                               const c10::intrusive_ptr<Application>& use) {
    context->saved_data["use"] = c10::IValue::make_capsule(use);
    context->save_for_backward(inputs.vec());
    use->outputs = use->run(use->operation.forward, with_tensors(use->inputs, inputs));
    // One that works on mapped memory gives tensors on the CPU.
    const auto remote = std::ranges::find_if_not(inputs, &at::Tensor::is_cpu);
    if (remote != inputs.end()) use->outputs = to_device(use->outputs, remote->device());
    return take_tensors(use->outputs);
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const auto& use = static_cast<const Application&>(*context->saved_data["use"].toCapsule());
    const Record inputs = with_tensors(use.inputs, context->get_saved_variables());
    const Record results =
        use.run(use.operation.backward, inputs, with_tensors(use.outputs, gradients));
    variable_list ordered;
    for (const Field& input : inputs.fields) {
      const Field* found = results.find(input.name);
      ordered.push_back(found != nullptr ? found->tensor.to(input.tensor.device()) : at::Tensor());
    }
    ordered.emplace_back();  // For the argument that is no tensor.
    return ordered;
  }
};

}  // namespace

const tk_own_operation_api kOwnOperationApi{
    .struct_size = sizeof(tk_own_operation_api),
    .apply = [](tk_context* context, const tk_own_operation* operation, const tk_record* inputs,
                tk_record* outputs) {
      return guarded(context, [&] {
        note_obstacle(Call::of(context), "has an operation of its own");
        const auto use = c10::make_intrusive<Application>(*operation, Call::of(context));
        if (auto* observer = OperationObserver::active()) {
          const Record results = observer->inline_own(
              operation->name, [&] { return use->run(operation->forward, *inputs); });
          for (const Field& field : results.fields) outputs->set(field);
          return;
        }
        use->inputs = *inputs;
        const variable_list tensors = take_tensors(use->inputs);
        const variable_list results = OwnFunction::apply(at::TensorList(tensors), use);
        for (const Field& field : with_tensors(use->outputs, results).fields) outputs->set(field);
      });
    }};

}  // namespace toolkit
