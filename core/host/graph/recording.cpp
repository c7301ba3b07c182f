#include "host/graph/recording.hpp"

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

bool Recording::fits(const Record& batch) const {
  const auto is_given = [&](const Port& input) {
    const at::Tensor& tensor = batch.find(input.name)->tensor;
    const Value& value = values[input.value];
    return tensor.sizes() == at::IntArrayRef(value.sizes) && tensor.scalar_type() == value.dtype;
  };
  return std::ranges::equal(batch.fields, offered, {}, &Field::name) &&
         std::ranges::all_of(inputs, is_given);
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
