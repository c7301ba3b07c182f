#include "host/graph/recording.hpp"

#include <span>

#include <ATen/core/grad_mode.h>

#include "host/graph/recorder.hpp"
#include "host/plugin/kinds.hpp"

namespace toolkit {

c10::IValue argument_for(const Operand& operand, const std::vector<at::Tensor>& values) {
  if (operand.values.empty()) return operand.constant;
  if (!operand.is_list) return values[operand.values.front()];
  c10::List<at::Tensor> list;
  for (const int value : operand.values) list.push_back(values[value]);
  return list;
}

std::optional<torch::jit::Stack> fixed_arguments(const Step& step, std::string_view name) {
  const auto& called = step.operation.operator_name();
  if (called.name != name || !called.overload_name.empty() ||
      step.operands.front().values.size() != 1) {
    return std::nullopt;
  }
  torch::jit::Stack arguments(1);
  for (const Operand& operand : std::span(step.operands).subspan(1)) {
    if (!operand.values.empty()) return std::nullopt;
    arguments.push_back(operand.constant);
  }
  return arguments;
}

bool Recording::fits(const Record& batch) const {
  const auto is_given = [&](const Port& input) {
    const at::Tensor& tensor = batch.find(input.name)->tensor;
    const Value& value = values[input.value];
    return tensor.sizes() == at::IntArrayRef(value.sizes) && tensor.scalar_type() == value.dtype;
  };
  return std::ranges::equal(batch.fields, offered, {}, &Field::name) &&
         std::ranges::all_of(inputs, is_given);
}

std::vector<std::vector<size_t>> readers_of(const Recording& recording) {
  std::vector<std::vector<size_t>> readers(recording.values.size());
  for (size_t index = 0; index < recording.steps.size(); ++index) {
    for (const Operand& operand : recording.steps[index].operands) {
      for (const int value : operand.values) readers[value].push_back(index);
    }
  }
  for (const Port& port : recording.outputs) readers[port.value].push_back(recording.steps.size());
  return readers;
}

Recording record(const Model& model, const Record& batch) {
  return record([&](const Record& symbolic) { return model.forward(symbolic, {}); }, batch);
}

Recording record(const std::function<Record(const Record&)>& pass, const Record& batch) {
  const at::NoGradGuard no_grad;
  Recorder recorder(batch);
  Record outputs;
  try {
    outputs = pass(recorder.batch());
  } catch (...) {
    recorder.throw_if_refused();
    throw;
  }
  return recorder.finish(outputs);
}

}  // namespace toolkit
