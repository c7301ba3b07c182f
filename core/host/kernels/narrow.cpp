#include "host/kernels/narrow.hpp"

#include <numeric>

#include <ATen/ops/full.h>
#include <ATen/ops/zeros.h>
#include <ATen/record_function.h>

#include "host/kernels/layout.hpp"

namespace toolkit::kernels {
namespace {

constexpr float kWeightLevels = 127;

/// Whether each output sums all of its channel's weights, so that the bias can undo a zero point.
bool sums_all_weights(const Convolution& convolution) {
  return !convolution.transposed && std::ranges::max(convolution.padding) == 0;
}

bool passes_zero_point(const Convolution& convolution, const Encoding& input) {
  return input.quantization.zero_point != 0 && !sums_all_weights(convolution);
}

at::Tensor by_outputs(const Convolution& convolution) {
  return convolution.transposed ? convolution.weight.transpose(0, 1) : convolution.weight;
}

/// A vector, to be broadcast along that axis of a tensor of that rank.
at::Tensor along(const at::Tensor& vector, int64_t axis, int64_t rank) {
  std::vector<int64_t> sizes(rank, 1);
  sizes[axis] = -1;
  return vector.reshape(sizes);
}

std::vector<int64_t> all_but_the_first_axis(const at::Tensor& tensor) {
  std::vector<int64_t> axes(tensor.dim() - 1);
  std::iota(axes.begin(), axes.end(), 1);
  return axes;
}

std::vector<int64_t> sizes_at(const Convolution& convolution, const Geometry& geometry,
                              bool output) {
  return geometry.sizes(output ? convolution.direction() : opposite(convolution.direction()),
                        convolution.weight.dim());
}

onednn::Attributes attributes_for(const Convolution& convolution, const Encoding& input) {
  onednn::Attributes attributes = onednn::new_attributes();
  if (input.arithmetic == Arithmetic::kInt8)
    onednn::check(TK_DNNL(primitive_attr_set_scales_mask)(attributes.get(), DNNL_ARG_WEIGHTS, 1));
  if (passes_zero_point(convolution, input))
    onednn::check(TK_DNNL(primitive_attr_set_zero_points_mask)(attributes.get(), DNNL_ARG_SRC, 0));
  return attributes;
}

/// Null if oneDNN has no kernel for it.
onednn::Choice choose_kernel_for(const Convolution& convolution, const Geometry& geometry,
                                 at::ScalarType from, at::ScalarType to,
                                 const onednn::Attributes& attributes) {
  const std::vector<int64_t> weight = by_outputs(convolution).sizes().vec();
  dnnl_dims_t stride{};
  dnnl_dims_t gaps{};
  dnnl_dims_t before{};
  dnnl_dims_t after{};
  for (size_t axis = 0; axis < convolution.stride.size(); ++axis) {
    stride[axis] = convolution.stride[axis];
    gaps[axis] = convolution.dilation[axis] - 1;
    before[axis] = convolution.padding[axis];
    after[axis] = before[axis] - (convolution.transposed ? convolution.output_padding[axis] : 0);
  }
  const auto create = convolution.transposed ? &TK_DNNL(deconvolution_forward_primitive_desc_create)
                                             : &TK_DNNL(convolution_forward_primitive_desc_create);
  dnnl_primitive_desc_t choice = nullptr;
  const dnnl_status_t status =
      create(&choice, onednn::engine(), dnnl_forward_inference,
             convolution.transposed ? dnnl_deconvolution_direct : dnnl_convolution_direct,
             onednn::channels_last(sizes_at(convolution, geometry, false), from).get(),
             onednn::any_layout(weight, from == at::kByte ? at::kChar : from).get(),
             onednn::strided({weight[0]}, {1}, at::kFloat).get(),
             onednn::channels_last(sizes_at(convolution, geometry, true), to).get(), stride, gaps,
             before, after, attributes.get());
  return {status == dnnl_success ? choice : nullptr, TK_DNNL(primitive_desc_destroy)};
}

void append(dnnl_post_ops_t steps, dnnl_alg_kind_t kind, float alpha = 0, float beta = 0) {
  onednn::check(TK_DNNL(post_ops_append_eltwise)(steps, kind, alpha, beta));
}

void append_line(dnnl_post_ops_t steps, float scale, float shift) {
  if (scale != 1 || shift != 0) append(steps, dnnl_eltwise_linear, scale, shift);
}

/// Returns the argument that takes the other operand.
int append_binary(dnnl_post_ops_t steps, dnnl_alg_kind_t kind, const onednn::Layout& operand) {
  const int index = TK_DNNL(post_ops_len)(steps);
  onednn::check(TK_DNNL(post_ops_append_binary)(steps, kind, operand.get()));
  return DNNL_ARG_ATTR_MULTIPLE_POST_OP(index) | DNNL_ARG_SRC_1;
}

/// For numbers that are `factor` times their values. The clamp at 0 may be left to a uint8.
void append_clamp(dnnl_post_ops_t steps, const Activation& activation, float factor,
                  bool saturates_at_zero) {
  constexpr float kMost = std::numeric_limits<float>::max();
  if (activation.low == 0 && activation.high > kMost) {
    if (activation.slope > 0 || !saturates_at_zero)
      append(steps, dnnl_eltwise_relu, activation.slope);
  } else if (activation.low > -kMost || activation.high < kMost) {
    append(steps, dnnl_eltwise_clip, std::max(activation.low * factor, -kMost),
           std::min(activation.high * factor, kMost));
  }
}

}  // namespace

NarrowWeights::NarrowWeights(Convolution convolution, at::Tensor scale, Encoding input)
    : convolution_(std::move(convolution)), scale_(std::move(scale)), input_(std::move(input)) {
  bias_ = convolution_.bias.defined() ? convolution_.bias
                                      : at::zeros({by_outputs(convolution_).size(0)});
  if (input_.arithmetic != Arithmetic::kInt8) return;
  const std::vector<int64_t> axes = all_but_the_first_axis(convolution_.weight);
  steps_ = folded().abs_().amax(axes).div(kWeightLevels).clamp_min(1e-30);
  const Quantization& quantization = input_.quantization;
  if (quantization.zero_point == 0 || !sums_all_weights(convolution_)) return;
  bias_ = bias_.sub(rounded().sum(axes).mul(steps_),
                    quantization.scale * static_cast<float>(quantization.zero_point));
}

at::Tensor NarrowWeights::folded() const {
  at::Tensor weight = by_outputs(convolution_).clone();
  if (scale_.defined()) weight.mul_(along(scale_, 0, weight.dim()));
  if (input_.is_smoothed()) weight.mul_(along(input_.quantization.smoothing, 1, weight.dim()));
  return weight;
}

at::Tensor NarrowWeights::rounded() const {
  return folded().div_(along(steps_, 0, convolution_.weight.dim())).round_();
}

at::Tensor NarrowWeights::packed_as(const_dnnl_memory_desc_t layout) const {
  const std::lock_guard lock(mutex_);
  for (const auto& [known, packed] : packed_) {
    if (TK_DNNL(memory_desc_equal)(known.get(), layout) != 0) return packed;
  }
  const at::Tensor plain = steps_.defined() ? rounded().to(at::kChar) : folded().to(at::kBFloat16);
  return packed_
      .emplace_back(onednn::make(TK_DNNL(memory_desc_clone), TK_DNNL(memory_desc_destroy), layout),
                    onednn::reordered(plain.contiguous(), layout))
      .second;
}

bool NarrowConvolution::serves(const Convolution& convolution, const Geometry& geometry,
                               const Encoding& input) {
  if (convolution.groups != 1 || !kernels::serves(input.arithmetic)) return false;
  const onednn::Choice choice = choose_kernel_for(convolution, geometry, input.type(), at::kFloat,
                                                  attributes_for(convolution, input));
  return choice && onednn::is_compiled(choice);
}

float NarrowConvolution::finish(const Use& use, at::IntArrayRef output, bool has_scales,
                                dnnl_post_ops_t steps) {
  const Activation& activation = use.activation;
  const auto& [step, zero_point, smoothing] = use.output.quantization;
  const float scale = activation.scale / step;
  const float shift = activation.shift / step;
  // A positive factor passes through a clamp, so it can join the product's own scales.
  const bool clamps = !activation.silu && !activation.gelu;
  float factor = clamps && scale > 0 && has_scales ? scale : 1;
  if (use.addend) {
    factor = 1 / use.addend->quantization.scale;
    addend_argument_ =
        append_binary(steps, dnnl_binary_add, onednn::channels_last(output, use.addend->type()));
  }
  if (clamps) {
    append_clamp(steps, activation, factor,
                 use.output.type() == at::kByte && zero_point == 0 && scale > 0 && shift == 0);
  } else {
    append_line(steps, 1 / factor, 0);
    append(steps, activation.silu ? dnnl_eltwise_swish : dnnl_eltwise_gelu_erf, 1);
  }
  const float left = clamps ? scale / factor : scale;
  if (!smoothing.defined()) {
    append_line(steps, left, shift + static_cast<float>(zero_point));
    return factor;
  }
  if (shift != 0) append_line(steps, left, shift);
  const at::Tensor factors =
      along(smoothing.reciprocal().mul(shift != 0 ? 1 : left), 1, std::ssize(output));
  constants_.emplace_back(
      append_binary(steps, dnnl_binary_mul, onednn::channels_last(factors.sizes(), at::kFloat)),
      factors);
  append_line(steps, 1, static_cast<float>(zero_point));
  return factor;
}

NarrowConvolution::NarrowConvolution(const NarrowWeights& weights, const Use& use)
    : weight_(weights.convolution_.weight) {
  const Convolution& convolution = weights.convolution_;
  const Encoding& input = weights.input_;
  const auto steps = onednn::make(TK_DNNL(post_ops_create), TK_DNNL(post_ops_destroy));
  const float factor =
      finish(use, sizes_at(convolution, use.geometry, true), weights.steps_.defined(), steps.get());
  const onednn::Attributes attributes = attributes_for(convolution, input);
  onednn::check(TK_DNNL(primitive_attr_set_post_ops)(attributes.get(), steps.get()));
  primitive_.emplace(
      choose_kernel_for(convolution, use.geometry, input.type(), use.output.type(), attributes));

  constants_.emplace_back(DNNL_ARG_WEIGHTS,
                          weights.packed_as(primitive_->layout(DNNL_ARG_WEIGHTS)));
  constants_.emplace_back(DNNL_ARG_BIAS, weights.bias_.mul(factor).sub(
                                             use.addend ? use.addend->quantization.zero_point : 0));
  if (input.arithmetic == Arithmetic::kInt8) {
    constants_.emplace_back(DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS,
                            weights.steps_.mul(input.quantization.scale * factor));
  }
  if (passes_zero_point(convolution, input)) {
    constants_.emplace_back(DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_SRC,
                            at::full({1}, input.quantization.zero_point, at::kInt));
  }
}

void NarrowConvolution::apply(const at::Tensor& input, const at::Tensor& addend,
                              const at::Tensor& output) const {
  RECORD_FUNCTION("toolkit::narrow_convolution", (std::vector<c10::IValue>{output, weight_}));
  onednn::Arguments arguments = constants_;
  arguments.emplace_back(DNNL_ARG_SRC, without_gaps(input));
  arguments.emplace_back(DNNL_ARG_DST, output);
  if (addend_argument_) arguments.emplace_back(*addend_argument_, without_gaps(addend));
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the constructor has seen to it.
  primitive_->run(arguments);
}

}  // namespace toolkit::kernels
