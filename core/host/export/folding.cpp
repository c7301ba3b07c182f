#include "host/export/folding.hpp"

#include <map>
#include <set>

#include <ATen/TensorOperators.h>

#include "host/ops/fusable.hpp"

namespace toolkit::onnx {
namespace {

/// A convolution and the norm that follows it, as indices of steps.
struct NormedConvolution {
  size_t convolution;
  size_t norm;
  const void* weight;
  const void* statistics;
};

bool has_same_weights(const Step& a, const Step& b) {
  return std::ranges::equal(a.operands, b.operands, [](const Operand& x, const Operand& y) {
    if (!x.constant.isTensor()) return true;
    const at::Tensor& tensor = x.constant.toTensor();
    return tensor.is_same(y.constant.toTensor()) || tensor.equal(y.constant.toTensor());
  });
}

std::vector<NormedConvolution> normed_convolutions(const std::vector<Recording>& recordings) {
  const std::vector<Step>& steps = recordings.front().steps;
  const auto readers = readers_of(recordings.front());
  const auto is_fixed = [&](size_t index) {
    return std::ranges::all_of(recordings, [&](const Recording& other) {
      return has_same_weights(steps[index], other.steps[index]);
    });
  };
  std::vector<NormedConvolution> found;
  for (size_t index = 0; index < steps.size(); ++index) {
    const auto convolution = fixed_arguments(steps[index], "aten::convolution");
    if (!convolution || convolution_of(*convolution).transposed) continue;
    const std::vector<size_t>& next = readers[steps[index].results[0]];
    if (next.size() != 1 || next[0] == steps.size()) continue;
    const auto norm = fixed_arguments(steps[next[0]], "aten::batch_norm");
    if (!norm || batch_norm_of(*norm).training || !is_fixed(index) || !is_fixed(next[0])) continue;
    found.push_back({index, next[0], (*convolution)[1].toTensor().unsafeGetTensorImpl(),
                     (*norm)[3].toTensor().unsafeGetTensorImpl()});
  }
  return found;
}

/// The weight and the bias.
std::pair<at::Tensor, at::Tensor> folded_weights(const Step& convolution, const Step& norm) {
  const auto given = [](const Step& step, size_t index) {
    const c10::IValue& argument = step.operands[index].constant;
    return argument.isTensor() ? argument.toTensor().detach() : at::Tensor();
  };
  at::Tensor factor = (given(norm, 4) + norm.operands[7].constant.toDouble()).rsqrt();
  if (given(norm, 1).defined()) factor = factor * given(norm, 1);
  at::Tensor bias = -given(norm, 3);
  if (given(convolution, 2).defined()) bias = bias + given(convolution, 2);
  bias = bias * factor;
  if (given(norm, 2).defined()) bias = bias + given(norm, 2);
  return {(given(convolution, 1).transpose(0, -1) * factor).transpose(0, -1), bias};
}

}  // namespace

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

void fold_norms(std::vector<Recording>& recordings, bool may_copy) {
  const std::vector<NormedConvolution> pairs = normed_convolutions(recordings);
  std::map<const void*, std::set<const void*>> norms_of;
  for (const NormedConvolution& pair : pairs) norms_of[pair.weight].insert(pair.statistics);

  std::map<std::pair<const void*, const void*>, std::pair<at::Tensor, at::Tensor>> made;
  for (const NormedConvolution& pair : pairs) {
    if (!may_copy && norms_of[pair.weight].size() > 1) continue;
    auto& [weight, bias] = made[{pair.weight, pair.statistics}];
    if (!weight.defined()) {
      const std::vector<Step>& steps = recordings.front().steps;
      std::tie(weight, bias) = folded_weights(steps[pair.convolution], steps[pair.norm]);
    }
    for (Recording& recording : recordings) {
      Step& convolution = recording.steps[pair.convolution];
      convolution.operands[1].constant = weight;
      convolution.operands[2].constant = bias;
      convolution.results = std::exchange(recording.steps[pair.norm].results, {});
    }
  }
  for (Recording& recording : recordings)
    std::erase_if(recording.steps, [](const Step& step) { return step.results.empty(); });
}

}  // namespace toolkit::onnx
