#include "host/graph/recorder.hpp"

#include <c10/util/ScopeExit.h>

#include "host/graph/shapes.hpp"
#include "host/ops/randomness.hpp"

namespace toolkit {
namespace {

using torch::jit::Stack;

bool is_symbolic(const c10::IValue& argument) {
  if (argument.isTensor()) return argument.toTensor().is_meta();
  return argument.isList() && std::ranges::any_of(argument.toListRef(), is_symbolic);
}

/// The first of these arguments that the operation has, or None.
c10::IValue argument_named(const c10::OperatorHandle& operation, const Stack& stack,
                           std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const auto index = operation.schema().argumentIndexWithName(name)) return stack[*index];
  }
  return {};
}

/// The norms update their running statistics, though their schemas do not say so.
bool writes_in_place(const c10::OperatorHandle& operation, const Stack& stack) {
  return operation.schema().is_mutable() ||
         (argument_named(operation, stack, {"running_mean"}).isTensor() &&
          argument_named(operation, stack, {"training", "use_input_stats"}) == true);
}

bool hands_on_its_input(const c10::OperatorHandle& operation, const Stack& stack) {
  const auto& [name, overload] = operation.operator_name();
  if (name == "aten::to" && overload == "dtype")
    return stack[0].toTensor().scalar_type() == stack[1].toScalarType();
  return name == "aten::dropout" || name == "aten::feature_dropout" || name == "aten::detach" ||
         name == "aten::alias" || name == "toolkit::draft";
}

}  // namespace

Recorder::Recorder(const Record& batch) : batch_(batch), used_(batch.fields.size()) {
  for (Field& field : batch_.fields) {
    recording_.offered.push_back(field.name);
    field.tensor = add_symbol({field.tensor.sizes().vec(), field.tensor.scalar_type()});
  }
}

bool Recorder::take(const c10::OperatorHandle& operation, Stack& stack) {
  const auto name = [&] { return c10::toString(operation.operator_name()); };
  if (draws_random_numbers(operation, stack)) refuse(name() + " draws random numbers");
  if (writes_in_place(operation, stack)) refuse(name() + " writes to an argument");
  if (std::ranges::none_of(stack, is_symbolic)) return false;
  if (hands_on_its_input(operation, stack)) {
    stack.resize(1);
    return true;
  }

  Step step{operation, {}, {}};
  for (const c10::IValue& argument : stack) step.operands.push_back(operand_of(argument));
  Shapes results;
  try {
    results = result_shapes(operation, stack);
  } catch (...) {
    refuse(fmt::format("{}: {}", name(), current_error().what()));
  }
  stack.clear();
  for (const std::optional<Value>& result : results) {
    step.results.push_back(result ? static_cast<int>(recording_.values.size()) : kNoValue);
    stack.emplace_back(result ? add_symbol(*result) : at::Tensor());
  }
  recording_.steps.push_back(std::move(step));
  return true;
}

void Recorder::note_use(const at::TensorImpl& tensor) {
  const auto found = symbols_.find(&tensor);
  if (found != symbols_.end() && found->second.second < std::ssize(used_))
    used_[found->second.second] = true;
}

void Recorder::note_read(const at::Tensor& tensor) {
  if (tensor.is_meta()) refuse("it reads numbers that depend on its input");
}

Record Recorder::inline_own(const std::string& name, const std::function<Record()>& forward) {
  const auto restore = c10::make_scope_exit(
      [this, outer = std::exchange(own_operation_, name)] { own_operation_ = outer; });
  return forward();
}

void Recorder::throw_if_refused() const {
  if (!refusal_.empty()) throw Unrecordable("{}", refusal_);
}

Recording Recorder::finish(const Record& outputs) {
  throw_if_refused();
  for (const Field& field : outputs.fields)
    recording_.outputs.push_back({field.name, value_of(field.tensor), field.role, field.batching});
  for (int i = 0; i < std::ssize(used_); ++i) {
    const Field& field = batch_.fields[i];
    if (used_[i]) recording_.inputs.push_back({field.name, i, field.role, field.batching});
  }
  return std::move(recording_);
}

void Recorder::refuse(const std::string& reason) {
  if (refusal_.empty()) {
    refusal_ = own_operation_.empty()
                   ? reason
                   : fmt::format("in its own operation '{}', {}", own_operation_, reason);
  }
  throw Unrecordable("{}", refusal_);
}

at::Tensor Recorder::add_symbol(const Value& value) {
  at::Tensor tensor = symbolic_tensor(value.sizes, value.dtype);
  symbols_[tensor.unsafeGetTensorImpl()] = {tensor, static_cast<int>(recording_.values.size())};
  recording_.values.push_back(value);
  return tensor;
}

int Recorder::value_of(const at::Tensor& tensor) {
  if (!tensor.is_meta()) {
    recording_.values.push_back({tensor.sizes().vec(), tensor.scalar_type(), tensor});
    return static_cast<int>(recording_.values.size()) - 1;
  }
  const auto found = symbols_.find(tensor.unsafeGetTensorImpl());
  if (found == symbols_.end()) refuse("it uses a tensor of another pass, or of another thread");
  note_use(*found->first);
  return found->second.second;
}

Operand Recorder::operand_of(const c10::IValue& argument) {
  if (!is_symbolic(argument)) return {argument, {}, false};
  if (argument.isTensor()) return {{}, {value_of(argument.toTensor())}, false};
  if (!argument.isTensorList()) refuse("it indexes by tensors that depend on its input");
  Operand list{{}, {}, true};
  for (const c10::IValue& item : argument.toListRef())
    list.values.push_back(value_of(item.toTensor()));
  return list;
}

}  // namespace toolkit
