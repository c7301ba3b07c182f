#include "host/graph/pass_trace.hpp"

#include <ATen/ops/empty_strided.h>

#include "host/ops/constants.hpp"
#include "host/ops/deferred.hpp"
#include "host/ops/randomness.hpp"
#include "host/plugin/arguments.hpp"
#include "host/plugin/session.hpp"

namespace toolkit {
namespace {

constexpr const char* kOtherOperations = "does not do the same in every step";

template <class Value>
void append_to_key(std::string& key, char tag, const Value& value) {
  key += tag;
  key.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

void append_text_to_key(std::string& key, char tag, const std::string& text) {
  append_to_key(key, tag, text.size());
  key += text;
}

at::Tensor stand_in_for(const at::Tensor& tensor) {
  return at::empty_strided(tensor.sizes(), tensor.strides(), tensor.options().device(at::kMeta));
}

std::vector<at::Tensor> tensors_among(const torch::jit::Stack& arguments) {
  std::vector<at::Tensor> tensors;
  for (c10::IValue value : arguments)
    replace_tensors(value, [&](const at::Tensor& tensor) { return tensors.emplace_back(tensor); });
  return tensors;
}

/// What an operation on the device does that a graph would not repeat; or "".
std::string obstacle_in(const c10::OperatorHandle& operation,
                        const std::vector<at::Tensor>& arguments) {
  const c10::FunctionSchema& schema = operation.schema();
  if (operation.hasTag(at::Tag::data_dependent_output) ||
      operation.hasTag(at::Tag::dynamic_output_shape)) {
    return "reads a value from the device, in " + schema.name();
  }
  if (schema.is_mutable() ||
      (schema.hasAnyAliasInfo() && std::ranges::any_of(arguments, is_constant))) {
    return "may write to a tensor, with " + schema.name();
  }
  return "";
}

}  // namespace

Record PassTrace::record(const ForwardPass& forward, const Record& batch) {
  steps_.clear();
  state_.clear();
  inputs_ = {};
  return watch(Mode::kRecord, forward, batch);
}

bool PassTrace::fits(const Record& batch) const {
  return std::ranges::all_of(inputs_.fields, [&](const Field& input) {
    const Field* field = batch.find(input.name);
    return field != nullptr && field->tensor.dtype() == input.tensor.dtype() &&
           field->tensor.sizes() == input.tensor.sizes() &&
           field->tensor.strides() == input.tensor.strides();
  });
}

Record PassTrace::repeat(const ForwardPass& forward, const Record& batch) {
  return watch(Mode::kRepeat, forward, batch);
}

bool PassTrace::confirm(const ForwardPass& forward, const Record& batch) try {
  watch(Mode::kConfirm, forward, batch);
  return true;
} catch (const Error&) {
  // If the model failed of its own accord, it will again in the eager pass.
  if (obstacle_.empty()) obstacle_ = kOtherOperations;
  return false;
}

Record PassTrace::watch(Mode mode, const ForwardPass& forward, const Record& batch) {
  mode_ = mode;
  batch_ = &batch;
  position_ = 0;
  origins_.clear();
  Record outputs = forward(batch, this);
  std::string key;
  for (const Field& field : outputs.fields) {
    if (field.tensor.is_cpu()) note_obstacle("gives an output that is not on the device");
    append_text_to_key(key, 'o', field.name);
    append_to_key(key, 'r', field.role);
    describe_tensor(field.tensor, key);
  }
  for (const auto& [name, text] : outputs.texts) {
    append_text_to_key(key, 't', name);
    append_text_to_key(key, 't', text);
  }
  // The model may have caught what was thrown at it.
  if (!obstacle_.empty()) note_obstacle(obstacle_);
  step_with(std::move(key));
  return outputs;
}

void PassTrace::note_obstacle(const std::string& doing) {
  if (obstacle_.empty()) obstacle_ = doing;
  if (mode_ != Mode::kRecord) throw Failure("the model {}", obstacle_);
}

void PassTrace::describe(const c10::IValue& value, std::string& key) {
  if (value.isTensor() && value.toTensor().defined()) {
    describe_tensor(value.toTensor(), key);
  } else if (value.isList()) {
    append_to_key(key, 'l', value.toListRef().size());
    for (const c10::IValue& item : value.toListRef()) describe(item, key);
  } else if (value.isInt()) {
    append_to_key(key, 'i', value.toInt());
  } else if (value.isDouble()) {
    append_to_key(key, 'd', value.toDouble());
  } else if (value.isBool()) {
    append_to_key(key, 'b', value.toBool());
  } else if (value.isString()) {
    append_text_to_key(key, 's', value.toStringRef());
  } else {
    key += 'n';  // No other kind of value crosses the ABI.
  }
}

void PassTrace::describe_tensor(const at::Tensor& tensor, std::string& key) {
  if (tensor.is_cpu())
    return append_text_to_key(key, is_constant(tensor) ? 'c' : 'w',
                              content_key(materialized(tensor)));
  if (const auto found = origins_.find(tensor.unsafeGetTensorImpl()); found != origins_.end())
    return append_to_key(key, 'v', found->second);
  for (const Field& field : batch_->fields) {
    if (!field.tensor.is_same(tensor)) continue;
    if (mode_ == Mode::kRecord) inputs_.set({field.name, stand_in_for(tensor)});
    return append_text_to_key(key, 'f', field.name);
  }
  if (mode_ == Mode::kRecord) state_.push_back(tensor);
  append_to_key(key, 'p', reinterpret_cast<uintptr_t>(tensor.unsafeGetTensorImpl()));
}

PassTrace::Step& PassTrace::step_with(std::string key) {
  if (mode_ == Mode::kRecord) {
    steps_.push_back({std::move(key)});
  } else if (position_ >= steps_.size() || steps_[position_].key != key) {
    note_obstacle(kOtherOperations);
  }
  return steps_[position_++];
}

void PassTrace::run(Call& call, const c10::OperatorHandle& operation, torch::jit::Stack& stack,
                    c10::function_ref<void()> execute) {
  const std::vector<at::Tensor> arguments = tensors_among(stack);
  const bool on_cpu = std::ranges::all_of(arguments, &at::Tensor::is_cpu);
  if (draws_random_numbers(operation, stack) && !MaskedDropout::serves(operation, stack))
    note_obstacle("draws random numbers, in " + operation.schema().name());
  // What is made on the CPU is a constant, and is compared where it is used.
  if (on_cpu) return execute();
  if (const std::string found = obstacle_in(operation, arguments); !found.empty())
    note_obstacle(found);
  if (mode_ == Mode::kRecord && !obstacle_.empty()) return execute();

  std::string key;
  append_to_key(key, 'x', reinterpret_cast<uintptr_t>(&operation.schema()));
  for (const c10::IValue& value : stack) describe(value, key);
  Step& step = step_with(std::move(key));
  std::vector<at::Tensor> results;
  if (mode_ != Mode::kConfirm) {
    compute(step, call, operation, stack, execute);
    results = to_tensors(stack);
    if (mode_ == Mode::kRecord) record_results(step, results, arguments);
  } else {
    if (step.mask.defined()) {
      MaskedDropout(stack).draw(step.mask, call.random_bits());
    } else {
      call.draws += step.draws;
    }
    for (const Result& result : step.results)
      results.push_back(result.argument ? arguments[*result.argument] : result.stand_in);
    stack.assign(results.begin(), results.end());
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (step.results.at(i).stand_in.defined())
      origins_[results[i].unsafeGetTensorImpl()] = {position_, i};
  }
}

void PassTrace::compute(Step& step, Call& call, const c10::OperatorHandle& operation,
                        torch::jit::Stack& stack, c10::function_ref<void()> execute) {
  const bool records = mode_ == Mode::kRecord;
  if (MaskedDropout::serves(operation, stack)) {
    const MaskedDropout dropout(stack);
    const uint64_t seed = call.random_bits();
    if (records) {
      step.mask = dropout.new_mask();
      dropout.draw(step.mask, seed);
    }
    return stack.assign({dropout.apply(step.mask)});
  }
  size_t next = 0;
  for (c10::IValue& value : stack) {
    replace_tensors(value, [&](const at::Tensor& tensor) {
      if (!is_constant(tensor)) return tensor;
      if (records)
        step.constants.push_back(call.session.constants().get(materialized(tensor), device_));
      return step.constants.at(next++);
    });
  }
  const uint64_t before = call.draws;
  execute();
  step.draws = call.draws - before;
}

void PassTrace::record_results(Step& step, const std::vector<at::Tensor>& results,
                               const std::vector<at::Tensor>& arguments) {
  for (const at::Tensor& tensor : results) {
    Result& result = step.results.emplace_back();
    if (!tensor.defined()) continue;
    if (tensor.is_cpu()) note_obstacle("reads a value from the device");
    const auto same = std::ranges::find_if(
        arguments, [&](const at::Tensor& argument) { return argument.is_same(tensor); });
    if (same != arguments.end()) {
      result.argument = same - arguments.begin();
    } else {
      result.stand_in = stand_in_for(tensor);
    }
  }
}

}  // namespace toolkit
