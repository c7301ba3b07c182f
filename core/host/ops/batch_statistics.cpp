#include "host/ops/batch_statistics.hpp"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/full_like.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/var_mean.h>
#include <torch/csrc/autograd/custom_function.h>

#include "host/kernels/layout.hpp"
#include "host/ops/deferred.hpp"

namespace toolkit {
namespace {

std::vector<int64_t> all_but_channels(const at::Tensor& input) {
  std::vector<int64_t> axes{0};
  for (int64_t axis = 2; axis < input.dim(); ++axis) axes.push_back(axis);
  return axes;
}

/// [3, C] in float64: each channel's count, sum and sum of squares, which all add up over parts.
at::Tensor moments_of(const at::Tensor& input, bool by_own_kernels) {
  const at::NoGradGuard no_grad;
  const int64_t count = input.numel() / input.size(1);
  if (by_own_kernels) {
    const at::Tensor sums = kernels::channel_moments(input);
    return at::stack({at::full_like(sums[0], count), sums[0], sums[1]});
  }
  const auto [variance, narrow_mean] =
      at::var_mean(input.to(at::kFloat), all_but_channels(input), /*unbiased=*/false);
  const at::Tensor mean = narrow_mean.to(at::kDouble);
  return at::stack({at::full_like(mean, 1), mean, mean.square().add(variance)}).mul(count);
}

struct Statistics : torch::CustomClassHolder {
  explicit Statistics(const at::Tensor& moments)
      : count(moments[0]),
        mean(moments[1].div(count)),
        variance(moments[2].div(count).sub(mean.square()).clamp_min(0)) {}

  at::Tensor count, mean, variance;
  double epsilon = 0;
  Group shared;

  at::Tensor inverse_deviation() const { return variance.add(epsilon).rsqrt().to(at::kFloat); }
};

/// For any device and precision.
struct PooledNorm : torch::autograd::Function<PooledNorm> {
  using Context = torch::autograd::AutogradContext;
  using Tensors = torch::autograd::variable_list;

  static at::Tensor forward(Context* context, const at::Tensor& input, const at::Tensor& weight,
                            const at::Tensor& bias, const c10::intrusive_ptr<Statistics>& pooled) {
    context->saved_data["pooled"] = c10::IValue::make_capsule(pooled);
    context->save_for_backward({input, weight});
    return at::batch_norm(input, weight, bias, pooled->mean.to(at::kFloat),
                          pooled->variance.to(at::kFloat), /*training=*/false, 0, pooled->epsilon,
                          /*cudnn_enabled=*/true);
  }

  static Tensors backward(Context* context, const Tensors& gradients) {
    const auto& pooled = static_cast<const Statistics&>(*context->saved_data["pooled"].toCapsule());
    const Tensors saved = context->get_saved_variables();
    const std::vector<int64_t> axes = all_but_channels(saved[0]);
    std::vector<int64_t> shape(saved[0].dim(), 1);
    shape[1] = -1;
    const auto spread = [&](const at::Tensor& values) { return values.to(at::kFloat).view(shape); };

    const at::Tensor inverse = pooled.inverse_deviation();
    const at::Tensor given = gradients[0].to(at::kFloat);
    const at::Tensor normal = saved[0].sub(spread(pooled.mean)).mul_(spread(inverse));
    const at::Tensor of_bias = given.sum(axes);
    const at::Tensor of_weight = given.mul(normal).sum(axes);
    const at::Tensor sums = at::stack({of_bias, of_weight}).to(at::kDouble);
    pooled.shared.sum(sums);
    const at::Tensor means = sums.div(pooled.count);
    normal.mul_(spread(means[1].neg())).add_(given).sub_(spread(means[0]));
    return {normal.mul_(spread(inverse.mul(saved[1]))), of_weight, of_bias, {}};
  }
};

}  // namespace

at::Tensor BatchStatistics::normalize(const at::Tensor& input, const kernels::BatchNorm& norm,
                                      const at::Tensor& counter) {
  const bool own =
      kernels::own_kernels_in_use() && kernels::is_float_batch(input) && norm.fits(input.size(1));
  const at::Tensor source = own ? kernels::with_channels_last(input) : input;
  const at::Tensor moments = moments_of(source, own);
  shared_.sum(moments);
  if (!repeating_ && norm.running_mean.defined()) {
    const Update update{norm, counter, moments};
    if (!deferred_) {
      apply(update);
    } else if (const auto [entry, is_new] =
                   updates_.try_emplace(norm.running_mean.unsafeGetTensorImpl(), update);
               !is_new) {
      entry->second.moments = entry->second.moments.add(moments);
    }
  }

  const auto pooled = c10::make_intrusive<Statistics>(moments);
  pooled->epsilon = norm.epsilon;
  pooled->shared = shared_;
  const auto or_else = [&](const at::Tensor& tensor, int value) {
    return tensor.defined() ? tensor : at::full_like(pooled->mean, value, at::kFloat);
  };
  const at::Tensor weight = or_else(norm.weight, 1);
  const at::Tensor bias = or_else(norm.bias, 0);
  if (!own) return PooledNorm::apply(input, weight, bias, pooled);
  return defer({.input = source,
                .weight = weight,
                .bias = bias,
                .mean = pooled->mean.to(at::kFloat),
                .inverse_deviation = pooled->inverse_deviation(),
                .from_batch = true,
                .pooling = {[shared = shared_](const at::Tensor& sums) { shared.sum(sums); },
                            pooled->count[0].item<int64_t>()}});
}

void BatchStatistics::apply(const Update& update) {
  const at::NoGradGuard no_grad;
  const Statistics pooled(update.moments);
  const auto move = [&](const at::Tensor& running, const at::Tensor& target) {
    running.copy_(running.to(at::kDouble).lerp(target, update.norm.momentum));
  };
  move(update.norm.running_mean, pooled.mean);
  move(update.norm.running_variance, pooled.variance.mul(pooled.count).div(pooled.count.sub(1)));
  if (update.counter.defined()) update.counter.add_(1);
}

void BatchStatistics::commit() {
  for (const auto& [key, update] : std::exchange(updates_, {})) apply(update);
}

}  // namespace toolkit
