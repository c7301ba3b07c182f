#include "host/graph/fused.hpp"

#include <ATen/TensorOperators.h>
#include <ATen/ops/zeros_like.h>

#include "host/kernels/layout.hpp"
#include "host/ops/fusable.hpp"

namespace toolkit {
namespace {

class ChainFinder {
 public:
  explicit ChainFinder(const Recording& recording)
      : recording_(recording), users_(recording.values.size()), taken_(recording.steps.size() + 1) {
    for (size_t index = 0; index < recording.steps.size(); ++index) {
      for (const Operand& operand : recording.steps[index].operands) {
        for (const int value : operand.values) users_[value].push_back(index);
      }
    }
    // Being an output is a use by one more step, which no chain can have.
    taken_.back() = true;
    for (const Port& port : recording.outputs) users_[port.value].push_back(recording.steps.size());
  }

  std::optional<Chain> starting_at(size_t index) {
    const Step& step = recording_.steps[index];
    if (taken_[index] || step.operands.empty() || step.operands.front().values.size() != 1)
      return std::nullopt;
    const int input = step.operands.front().values.front();
    if (recording_.values[input].dtype != at::kFloat) return std::nullopt;
    Chain chain{.steps = {}, .input = input, .output = input};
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
    chain.steps.push_back(index);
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
    chain.is_linear = chain.convolution.has_value();
    return chain.is_linear;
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
};

}  // namespace

at::Tensor folded_scale(const std::optional<kernels::BatchNorm>& norm) {
  if (!norm) return {};
  const at::Tensor inverse = (norm->running_variance + norm->epsilon).rsqrt();
  return norm->weight.defined() ? inverse * norm->weight : inverse;
}

at::Tensor folded_bias(const at::Tensor& bias, const std::optional<kernels::BatchNorm>& norm,
                       const at::Tensor& scale) {
  if (!norm) return bias;
  const at::Tensor shifted =
      ((bias.defined() ? bias : at::zeros_like(scale)) - norm->running_mean) * scale;
  return norm->bias.defined() ? shifted + norm->bias : shifted;
}

std::vector<Chain> find_chains(const Recording& recording) {
  ChainFinder finder(recording);
  std::vector<Chain> chains;
  for (size_t index = 0; index < recording.steps.size(); ++index) {
    if (auto chain = finder.starting_at(index)) chains.push_back(std::move(*chain));
  }
  return chains;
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

FoldedConvolution::FoldedConvolution(kernels::Convolution convolution,
                                     std::optional<kernels::BatchNorm> norm,
                                     const at::Tensor& factors)
    : convolution_(std::move(convolution)),
      norm_(std::move(norm)),
      scale_(norm_ ? folded_scale(norm_) : factors),
      bias_(factors.defined() && convolution_.bias.defined()
                ? convolution_.bias * factors
                : folded_bias(convolution_.bias, norm_, scale_)),
      weights_(convolution_.weight, convolution_.direction(), true, scale_) {}

at::Tensor FoldedConvolution::apply(const at::Tensor& input, const at::Tensor& addend,
                                    const kernels::Activation& activation,
                                    const at::Tensor& output) const {
  const at::Tensor added = kernels::with_channels_last(addend);
  const auto geometry = convolution_.geometry(input.sizes());
  if (!geometry) throw Failure("a convolution's input is not the one that was recorded");
  return weights_.apply(input, *geometry,
                        {.bias = bias_.defined() ? bias_.const_data_ptr<float>() : nullptr,
                         .addend = kernels::rows_of(added),
                         .activation = activation},
                        output);
}

std::shared_ptr<const FoldedConvolution> FoldedConvolutions::for_chain(const Chain& chain) {
  if (!chain.convolution) return nullptr;
  const kernels::Convolution& c = *chain.convolution;
  const kernels::BatchNorm norm = chain.norm.value_or(kernels::BatchNorm{});
  // An address tells a tensor from all others, since a live entry keeps its tensors alive.
  std::string key = c10::str(c.stride, "/", c.padding, "/", c.dilation, "/", c.transposed, "/",
                             c.output_padding, "/", norm.epsilon);
  for (const at::Tensor& tensor : {c.weight, c.bias, chain.factors, norm.weight, norm.bias,
                                   norm.running_mean, norm.running_variance}) {
    key += tensor.defined()
               ? c10::str("/", tensor.const_data_ptr(), tensor.sizes(), tensor.strides())
               : "/";
  }
  std::shared_ptr<const FoldedConvolution> folded = known_[key].lock();
  if (!folded)
    known_[key] = folded = std::make_shared<FoldedConvolution>(c, chain.norm, chain.factors);
  return folded;
}

}  // namespace toolkit
