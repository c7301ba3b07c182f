#include "host/graph/fused.hpp"

#include <c10/util/accumulate.h>

#include "host/kernels/layout.hpp"
#include "host/ops/fusable.hpp"

namespace toolkit {
namespace {

class ChainFinder {
 public:
  explicit ChainFinder(const Recording& recording)
      : recording_(recording), users_(readers_of(recording)), taken_(recording.steps.size() + 1) {
    taken_.back() = true;  // No chain can have the step that stands for being an output.
  }

  bool is_taken(size_t index) const { return taken_[index]; }
  /// The last step of the latest chain.
  size_t last_taken() const { return last_taken_; }

  std::optional<Chain> starting_at(size_t index) {
    const Step& step = recording_.steps[index];
    if (taken_[index] || step.operands.empty() || step.operands.front().values.size() != 1)
      return std::nullopt;
    const int input = step.operands.front().values.front();
    if (recording_.values[input].dtype != at::kFloat) return std::nullopt;
    Chain chain{.input = input, .output = input};
    if (extend(chain, index, take_layer_norm)) return chain;
    if (extend(chain, index, &ChainFinder::take_linear)) {
      extend(chain, only_user(chain), take_factors);
      if (extend(chain, only_user(chain), take_gelu)) return chain;
    } else {
      if (!recording_.values[input].is_float_batch()) return std::nullopt;
      if (extend(chain, index, &ChainFinder::take_convolution)) {
        extend(chain, only_user(chain), &ChainFinder::take_norm);
      } else if (!extend(chain, index, &ChainFinder::take_norm) &&
                 !extend(chain, index, &ChainFinder::take_instance_norm)) {
        return std::nullopt;
      }
    }
    for (const Take take : {take_sum, take_activation, take_scale, take_shift})
      extend(chain, only_user(chain), take);
    return chain;
  }

 private:
  using Take = bool (*)(const ChainFinder&, const Step&, Chain&);

  const std::vector<int64_t>& sizes(int value) const { return recording_.values[value].sizes; }

  size_t only_user(const Chain& chain) const {
    const std::vector<size_t>& users = users_[chain.output];
    return users.size() == 1 ? users.front() : recording_.steps.size();
  }

  bool extend(Chain& chain, size_t index, Take take) {
    if (taken_[index] || !take(*this, recording_.steps[index], chain)) return false;
    taken_[index] = true;
    last_taken_ = index;
    chain.output = recording_.steps[index].results.front();
    return true;
  }

  static bool take_convolution(const ChainFinder& finder, const Step& step, Chain& chain) {
    const auto arguments = fixed_arguments(step, "aten::convolution");
    if (!arguments || !convolution_of(*arguments).geometry(finder.sizes(chain.input))) return false;
    chain.convolution = convolution_of(*arguments);
    return true;
  }

  static bool take_linear(const ChainFinder& finder, const Step& step, Chain& chain) {
    const auto arguments = fixed_arguments(step, "aten::linear");
    if (arguments) chain.convolution = linear_of(finder.sizes(chain.input), *arguments);
    chain.on_rows = chain.convolution.has_value();
    return chain.on_rows;
  }

  static bool take_layer_norm(const ChainFinder& finder, const Step& step, Chain& chain) {
    const auto arguments = fixed_arguments(step, "aten::layer_norm");
    if (arguments) chain.layer_norm = layer_norm_of(finder.sizes(chain.input), *arguments);
    chain.on_rows = chain.layer_norm.has_value();
    return chain.on_rows;
  }

  static bool take_factors(const ChainFinder& finder, const Step& step, Chain& chain) {
    if (step.operation.operator_name() != c10::OperatorName("aten::mul", "Tensor") ||
        !step.operands[1].values.empty())
      return false;
    const at::Tensor& factors = step.operands[1].constant.toTensor();
    if (!kernels::is_plain_float(factors) || !factors.is_contiguous() || factors.numel() == 1 ||
        factors.sizes() != at::IntArrayRef(finder.sizes(chain.output).back()))
      return false;
    chain.factors = factors;
    return true;
  }

  static bool take_gelu(const ChainFinder& /*finder*/, const Step& step, Chain& chain) {
    const auto arguments = fixed_arguments(step, "aten::gelu");
    chain.activation.gelu = arguments && is_exact_gelu(*arguments);
    return chain.activation.gelu;
  }

  static bool take_norm(const ChainFinder& finder, const Step& step, Chain& chain) {
    const auto arguments = fixed_arguments(step, "aten::batch_norm");
    if (!arguments) return false;
    const kernels::BatchNorm norm = batch_norm_of(*arguments);
    if (norm.training || !norm.fits(finder.sizes(chain.output)[1])) return false;
    chain.norm = norm;
    return true;
  }

  static bool take_instance_norm(const ChainFinder& finder, const Step& step, Chain& chain) {
    const auto arguments = fixed_arguments(step, "aten::group_norm");
    const std::vector<int64_t>& sizes = finder.sizes(chain.input);
    const auto norm = arguments ? instance_norm_of(sizes, *arguments) : std::nullopt;
    if (norm && norm->fits(sizes[1])) chain.norm = norm;
    return chain.norm.has_value();
  }

  static bool take_sum(const ChainFinder& finder, const Step& step, Chain& chain) {
    if (step.operation.operator_name() != c10::OperatorName("aten::add", "Tensor") ||
        (chain.convolution && chain.convolution->transposed) ||
        !step.operands[2].constant.toScalar().equal(1)) {
      return false;
    }
    const std::vector<int>& other =
        step.operands[step.operands[0].values == std::vector{chain.output} ? 1 : 0].values;
    if (other.empty() || finder.recording_.values[other.front()].dtype != at::kFloat ||
        finder.sizes(other.front()) != finder.sizes(chain.output)) {
      return false;
    }
    chain.addend = other.front();
    return true;
  }

  static bool take_activation(const ChainFinder& /*finder*/, const Step& step, Chain& chain) {
    const std::string& name = step.operation.operator_name().name;
    const auto arguments = fixed_arguments(step, name);
    const auto activation = arguments ? activation_of(name, *arguments) : std::nullopt;
    if (activation) chain.activation = *activation;
    return activation.has_value();
  }

  /// The one number that the step applies to its first operand.
  static bool take_number(const Step& step, const char* name, float& number) {
    if (step.operation.operator_name() != c10::OperatorName(name, "Tensor") ||
        !step.operands[1].values.empty() ||
        (step.operands.size() > 2 && !step.operands[2].constant.toScalar().equal(1))) {
      return false;
    }
    const at::Tensor& constant = step.operands[1].constant.toTensor();
    if (!kernels::is_plain_float(constant) || constant.numel() != 1 || constant.dim() > 1)
      return false;
    number = constant.item<float>();
    return true;
  }

  static bool take_scale(const ChainFinder& /*finder*/, const Step& step, Chain& chain) {
    return take_number(step, "aten::mul", chain.activation.scale);
  }

  static bool take_shift(const ChainFinder& /*finder*/, const Step& step, Chain& chain) {
    return take_number(step, "aten::add", chain.activation.shift);
  }

  const Recording& recording_;
  std::vector<std::vector<size_t>> users_;
  std::vector<bool> taken_;
  size_t last_taken_ = 0;
};

}  // namespace

std::vector<Work> fused(const Recording& recording) {
  ChainFinder finder(recording);
  std::vector<Work> works(recording.steps.size());
  for (size_t index = 0; index < recording.steps.size(); ++index) {
    if (finder.is_taken(index)) continue;
    std::optional<Chain> chain = finder.starting_at(index);
    // Only by a chain's last step is its addend sure to be there.
    const size_t place = chain ? finder.last_taken() : index;
    works[place] = {&recording.steps[index], std::move(chain)};
  }
  std::erase_if(works, [](const Work& work) { return work.step == nullptr; });
  return works;
}

kernels::Geometry geometry_of(const Recording& recording, const Chain& chain) {
  std::vector<int64_t> sizes = recording.values[chain.input].sizes;
  if (chain.on_rows) sizes = {1, sizes.back(), 1, c10::multiply_integers(sizes) / sizes.back()};
  const auto geometry = chain.convolution ? chain.convolution->geometry(sizes) : std::nullopt;
  if (!geometry) throw Failure("a convolution's input is not the one that was recorded");
  return *geometry;
}

bool concatenates_channels(const Recording& recording, const Step& step) {
  const auto is_batch = [&](int value) { return recording.values[value].is_float_batch(); };
  if (step.operation.operator_name() != c10::OperatorName("aten::cat", "") ||
      !is_batch(step.results.front()) || !std::ranges::all_of(step.operands[0].values, is_batch)) {
    return false;
  }
  const int64_t axis = step.operands[1].constant.toInt();
  return axis == 1 || axis == 1 - std::ssize(recording.values[step.results.front()].sizes);
}

std::optional<kernels::Stencil> max_pooling_of(const Recording& recording, const Step& step) {
  if (step.operands.empty() || step.operands.front().values.size() != 1) return std::nullopt;
  const Value& input = recording.values[step.operands.front().values.front()];
  if (!input.is_float_batch()) return std::nullopt;
  const size_t axes = input.sizes.size() - 2;
  const auto arguments = fixed_arguments(step, axes == 2 ? "aten::max_pool2d" : "aten::max_pool3d");
  if (!arguments) return std::nullopt;
  const auto triple = [&](size_t index, int64_t depth) {
    std::vector<int64_t> values = (*arguments)[index].toIntVector();
    if (values.empty()) values = (*arguments)[1].toIntVector();  // The stride is then the kernel.
    values.resize(axes, values.at(0));
    return kernels::to_triple(values, depth);
  };
  const at::IntArrayRef output = recording.values[step.results.front()].sizes;
  const kernels::Geometry geometry{
      .batch = output[0],
      .near = kernels::to_triple(at::IntArrayRef(input.sizes).slice(2), 1),
      .far = kernels::to_triple(output.slice(2), 1),
      .near_channels = output[1],
      .far_channels = output[1],
      .kernel = triple(1, 1),
      .stride = triple(2, 1),
      .padding = triple(3, 0),
      .dilation = triple(4, 1)};
  return geometry.phases(kernels::Direction::kGather).front().stencil;
}

}  // namespace toolkit
