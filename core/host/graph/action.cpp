#include "host/graph/action.hpp"

#include "host/plugin/arguments.hpp"

namespace toolkit {

torch::jit::Stack arguments_for(const Step& step, const Values& values) {
  torch::jit::Stack stack;
  stack.reserve(step.operands.size());
  for (const Operand& operand : step.operands) stack.push_back(argument_for(operand, values));
  return stack;
}

Action action_for(const Step& step) {
  Action action{.run = {}, .reads = {}, .writes = step.results};
  std::erase(action.writes, kNoValue);
  for (size_t i = 0; i < step.operands.size(); ++i) {
    const std::vector<int>& read = step.operands[i].values;
    action.reads.insert(action.reads.end(), read.begin(), read.end());
    if (step.operation.schema().arguments()[i].alias_info() != nullptr)
      action.bases.insert(action.bases.end(), read.begin(), read.end());
  }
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

}  // namespace toolkit
