#include "host/export/folding.hpp"

#include <map>
#include <set>

#include "host/graph/folded.hpp"
#include "host/ops/fusable.hpp"

namespace toolkit::onnx {
namespace {

/// A convolution and the norm that follows it, as indices of steps.
struct NormedConvolution {
  size_t convolution;
  size_t norm;
  kernels::Convolution layer;
  kernels::BatchNorm statistics;

  const void* weight() const { return layer.weight.unsafeGetTensorImpl(); }
  const void* mean() const { return statistics.running_mean.unsafeGetTensorImpl(); }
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
    found.push_back({index, next[0], convolution_of(*convolution), batch_norm_of(*norm)});
  }
  return found;
}

}  // namespace

void fold_norms(std::vector<Recording>& recordings, bool may_copy) {
  const std::vector<NormedConvolution> pairs = normed_convolutions(recordings);
  std::map<const void*, std::set<const void*>> norms_of;
  for (const NormedConvolution& pair : pairs) norms_of[pair.weight()].insert(pair.mean());

  std::map<std::pair<const void*, const void*>, std::pair<at::Tensor, at::Tensor>> made;
  for (const NormedConvolution& pair : pairs) {
    if (!may_copy && norms_of[pair.weight()].size() > 1) continue;
    auto& [weight, bias] = made[{pair.weight(), pair.mean()}];
    if (!weight.defined()) std::tie(weight, bias) = folded_weights(pair.layer, pair.statistics);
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
