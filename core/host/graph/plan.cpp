#include "host/graph/plan.hpp"

#include <ranges>

#include "host/kernels/depthwise.hpp"
#include "host/kernels/layout.hpp"
#include "host/ops/fusable.hpp"
#include "host/plugin/arguments.hpp"

namespace toolkit {
namespace {

bool is_movable(const Chain& chain) { return !chain.is_linear; }

std::set<int> movable_values(const Recording& recording, const std::vector<Chain>& chains) {
  std::set<int> values;
  for (const Chain& chain : chains) {
    if (is_movable(chain)) values.insert(chain.output);
  }
  for (const Step& step : recording.steps) {
    if (max_pooling_of(recording, step)) values.insert(step.results.front());
  }
  return values;
}

torch::jit::Stack arguments_for(const Step& step, const std::vector<at::Tensor>& values) {
  torch::jit::Stack stack;
  stack.reserve(step.operands.size());
  for (const Operand& operand : step.operands) stack.push_back(argument_for(operand, values));
  return stack;
}

/// Gives an undefined tensor for arguments that it does not serve.
using OwnKernel = at::Tensor (*)(const torch::jit::Stack& arguments);

OwnKernel own_kernel_for(const Step& step) {
  const std::string& name = step.operation.operator_name().name;
  if (name == "aten::scaled_dot_product_attention") return own_attention;
  return name == "aten::gelu" ? own_gelu : nullptr;
}

}  // namespace

Plan::Action Plan::action_for(const Step& step) {
  Action action{.run = {}, .reads = {}, .writes = step.results};
  for (const Operand& operand : step.operands)
    action.reads.insert(action.reads.end(), operand.values.begin(), operand.values.end());
  action.run = [step](Values& values) {
    torch::jit::Stack stack = arguments_for(step, values);
    step.operation.callBoxed(stack);
    Values results = to_tensors(stack);
    for (size_t i = 0; i < step.results.size(); ++i) {
      if (step.results[i] != kNoValue) values[step.results[i]] = std::move(results.at(i));
    }
  };
  return action;
}

Plan::Action Plan::action_for(const Step& step, const Destinations& destinations) const {
  Action action = action_for(step);
  if (const std::vector<Copy>* copies = destinations.copies_for(step)) {
    action.run = [copies = *copies](Values& values) {
      for (const auto& [part, destination] : copies) destination.in(values).copy_(values[part]);
    };
  } else if (const auto stencil = max_pooling_of(recording_, step)) {
    action.run = [stencil = *stencil, from = action.reads.front(), to = action.writes.front(),
                  destination = destinations.of(action.writes.front())](Values& values) {
      const at::Tensor input = kernels::with_channels_last(values[from]);
      values[to] = destination.in(values);
      kernels::max_pool(kernels::grid_of(input), stencil, kernels::grid_of(values[to]));
    };
  } else if (const OwnKernel kernel = own_kernel_for(step)) {
    action.run = [step, kernel, otherwise = action.run](Values& values) {
      at::Tensor& result = values[step.results.front()];
      result = kernel(arguments_for(step, values));
      if (!result.defined()) otherwise(values);
    };
  }
  return action;
}

Plan::Action Plan::action_for(const Chain& chain, const Destinations& destinations,
                              FoldedConvolutions& convolutions) {
  const auto folded = convolutions.for_chain(chain);
  const Destination destination = is_movable(chain) ? destinations.of(chain.output) : Destination();
  const auto run = [chain, folded, destination](Values& values) {
    const at::Tensor& input = values[chain.input];
    const at::Tensor addend = chain.addend == kNoValue ? at::Tensor() : values[chain.addend];
    if (chain.is_linear) {
      values[chain.output] =
          kernels::image_as_rows(folded->apply(kernels::rows_as_image(input),
                                               kernels::rows_as_image(addend), chain.activation),
                                 input.sizes());
      return;
    }
    values[chain.output] = destination.in(values);
    if (folded) {
      folded->apply(input, addend, chain.activation, values[chain.output]);
      return;
    }
    auto norm = chain.norm ? kernels::begin_batch_norm(input, *chain.norm) : std::nullopt;
    if (!norm) throw Failure("a batch norm's input is not the one that was recorded");
    norm->addend = addend;
    kernels::finish_batch_norm(*norm, chain.activation, values[chain.output]);
  };
  return {.run = run, .reads = {chain.input, chain.addend}, .writes = {chain.output}};
}

Plan::Plan(Recording recording) : recording_(std::move(recording)) {
  for (const Step& step : recording_.steps) actions_.push_back(action_for(step));
  schedule_drops();
}

Plan::Plan(Recording recording, FoldedConvolutions& convolutions)
    : recording_(std::move(recording)) {
  const std::vector<Chain> chains = find_chains(recording_);
  const Destinations destinations(recording_, movable_values(recording_, chains));
  std::vector<const Chain*> chain_at(recording_.steps.size());
  for (const Chain& chain : chains) {
    for (const size_t index : chain.steps) chain_at[index] = &chain;
  }
  for (size_t index = 0; index < recording_.steps.size(); ++index) {
    const Chain* chain = chain_at[index];
    if (chain == nullptr) {
      actions_.push_back(action_for(recording_.steps[index], destinations));
    } else if (index == chain->steps.back()) {  // Only by then is its addend sure to be there.
      actions_.push_back(action_for(*chain, destinations, convolutions));
    }
  }
  schedule_drops();
}

Plan::Plan(Recording recording, FoldedConvolutions& convolutions, Calibration& calibration)
    : Plan(std::move(recording), convolutions) {
  for (const Step& step : recording_.steps) {
    if (!Calibration::watches(recording_, step)) continue;
    const int input = step.operands[0].values[0];
    const auto reads_it = [&](const Action& one) { return std::ranges::count(one.reads, input); };
    Action& action = *std::ranges::find_if(actions_, reads_it);
    action.run = [&calibration, step, input, run = action.run](Values& values) {
      calibration.observe(step, values[input]);
      run(values);
    };
  }
}

void Plan::schedule_drops() {
  std::vector<bool> needed_later(recording_.values.size());
  for (const Port& port : recording_.outputs) needed_later[port.value] = true;
  for (Action& action : actions_ | std::views::reverse) {
    for (std::vector<int>* touched : {&action.reads, &action.writes}) {
      std::erase(*touched, kNoValue);
      for (const int value : *touched) {
        if (!needed_later[value]) action.drops.push_back(value);
        needed_later[value] = true;
      }
    }
  }
}

Record Plan::run(const Record& batch) const {
  Values values;
  values.reserve(recording_.values.size());
  for (const Value& value : recording_.values) values.push_back(value.constant);
  for (const Port& port : recording_.inputs) values[port.value] = batch.find(port.name)->tensor;
  for (const Action& action : actions_) {
    action.run(values);
    // The kernels trust these shapes with their memory.
    for (const int value : action.writes) {
      if (values[value].sizes() == at::IntArrayRef(recording_.values[value].sizes)) continue;
      throw Failure("an operation was recorded with the shape [{}], but gave {}; {}",
                    c10::str(recording_.values[value].sizes), c10::str(values[value].sizes()),
                    "--set kernels=reference runs the model without recording it");
    }
    for (const int value : action.drops) values[value].reset();
  }
  Record outputs;
  for (const Port& port : recording_.outputs)
    outputs.set({port.name, values[port.value], port.role, port.batching});
  return outputs;
}

}  // namespace toolkit
