#include "host/graph/folded.hpp"

#include <ATen/TensorOperators.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/zeros_like.h>

#include "host/kernels/layout.hpp"

namespace toolkit {
namespace {

/// What a norm after a convolution multiplies each channel by; undefined without one.
at::Tensor folded_scale(const std::optional<kernels::BatchNorm>& norm) {
  if (!norm) return {};
  const at::Tensor inverse = (norm->running_variance + norm->epsilon).rsqrt();
  return norm->weight.defined() ? inverse * norm->weight : inverse;
}

/// The convolution's bias, which may be undefined, with that norm folded in.
at::Tensor folded_bias(const at::Tensor& bias, const std::optional<kernels::BatchNorm>& norm,
                       const at::Tensor& scale) {
  if (!norm) return bias;
  const at::Tensor shifted =
      ((bias.defined() ? bias : at::zeros_like(scale)) - norm->running_mean) * scale;
  return norm->bias.defined() ? shifted + norm->bias : shifted;
}

}  // namespace

std::pair<at::Tensor, at::Tensor> folded_weights(const kernels::Convolution& convolution,
                                                 const kernels::BatchNorm& norm) {
  const at::NoGradGuard no_grad;
  const at::Tensor scale = folded_scale(norm);
  std::vector<int64_t> per_channel(convolution.weight.dim(), 1);
  per_channel[convolution.transposed ? 1 : 0] = -1;
  return {convolution.weight.mul(scale.reshape(per_channel)),
          folded_bias(convolution.bias, norm, scale)};
}

FoldedConvolution::FoldedConvolution(const kernels::Convolution& convolution, const Chain& chain)
    : chain_(chain),
      scale_(chain.norm ? folded_scale(chain.norm) : chain.factors),
      bias_(chain.factors.defined() && convolution.bias.defined()
                ? convolution.bias * chain.factors
                : folded_bias(convolution.bias, chain.norm, scale_)),
      weights_(convolution.weight, convolution.direction(), true, scale_) {
  if (chain.encoding.is_float()) return;
  kernels::Convolution biased = convolution;
  biased.bias = bias_;
  narrow_ = std::make_unique<kernels::NarrowWeights>(std::move(biased), scale_, chain.encoding);
}

void FoldedConvolution::apply(const kernels::Geometry& geometry, const at::Tensor& input,
                              const at::Tensor& addend, const kernels::Activation& activation,
                              const at::Tensor& output) const {
  const at::Tensor added = kernels::with_channels_last(addend);
  weights_.apply(input, geometry,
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
                             c.output_padding, "/", norm.epsilon, "/", chain.encoding.type());
  for (const at::Tensor& tensor : {c.weight, c.bias, chain.factors, norm.weight, norm.bias,
                                   norm.running_mean, norm.running_variance}) {
    key += tensor.defined() ? c10::str("/", tensor.storage().unsafeGetStorageImpl(), "+",
                                       tensor.storage_offset(), tensor.sizes(), tensor.strides())
                            : "/";
  }
  std::shared_ptr<const FoldedConvolution> folded = known_[key].lock();
  if (!folded) known_[key] = folded = std::make_shared<FoldedConvolution>(c, chain);
  return folded;
}

}  // namespace toolkit
