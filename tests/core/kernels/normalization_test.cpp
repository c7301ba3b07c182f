#include "host/kernels/normalization.hpp"

#include <ATen/ops/batch_norm.h>
#include <ATen/ops/group_norm.h>
#include <ATen/ops/hardtanh.h>
#include <ATen/ops/leaky_relu.h>
#include <ATen/ops/silu.h>

#include "core/kernels/kernel_test.hpp"

namespace toolkit::test {
namespace {

using kernels::Activation;
using kernels::BatchNorm;

class NormKernels : public KernelTest {
 protected:
  static at::Tensor activated(const at::Tensor& x, const Activation& activation) {
    if (!activation.changes_anything()) return x;
    if (activation.silu) return at::silu(x);
    return activation.slope > 0 ? at::leaky_relu(x, activation.slope)
                                : at::hardtanh(x, activation.low, activation.high);
  }

  void check(const at::Tensor& values, bool training, bool with_addend,
             const Activation& activation, double tolerance) {
    const int64_t channels = values.size(1);
    const BatchNorm ours{leaf(random({channels})),
                         leaf(random({channels})),
                         random({channels}),
                         random({channels}).abs() + 0.5,
                         training,
                         0.1,
                         1e-5};
    const at::Tensor weight = leaf(ours.weight, at::kDouble);
    const at::Tensor bias = leaf(ours.bias, at::kDouble);
    const at::Tensor mean = ours.running_mean.to(at::kDouble);
    const at::Tensor variance = ours.running_variance.to(at::kDouble);
    const at::Tensor input = leaf(values);
    const at::Tensor addend = with_addend ? leaf(random_batch(values.sizes().vec())) : at::Tensor();
    const at::Tensor exact_input = leaf(input, at::kDouble);
    const at::Tensor exact_addend = leaf(addend, at::kDouble);

    auto pending = present(kernels::begin_batch_norm(input, ours));
    pending.addend = addend;
    const at::Tensor output = kernels::finish_batch_norm(pending, activation);
    at::Tensor sum =
        at::batch_norm(exact_input, weight, bias, mean, variance, training, 0.1, 1e-5, false);
    if (with_addend) sum = sum + exact_addend;
    const at::Tensor expected = activated(sum, activation);
    expect_close(output, expected, "output", tolerance);
    expect_close(ours.running_mean, mean, "running mean", 1e-6);
    expect_close(ours.running_variance, variance, "running variance", 1e-5);

    // At an activation's corner, rounding decides which side's slope counts.
    const at::Tensor clear =
        ((sum - activation.low).abs() > 1e-2).logical_and((sum - activation.high).abs() > 1e-2);
    const at::Tensor gradient = random_batch(values.sizes().vec()).mul_(clear);
    output.backward(gradient);
    expected.backward(gradient.to(at::kDouble));
    expect_close(input.grad(), exact_input.grad(), "input's gradient", tolerance);
    expect_close(ours.weight.grad(), weight.grad(), "weight's gradient", tolerance);
    expect_close(ours.bias.grad(), bias.grad(), "bias's gradient", tolerance);
    if (!with_addend) return;
    // Only SiLU's slope has to be computed.
    expect_close(addend.grad(), exact_addend.grad(), "addend's gradient",
                 activation.silu ? tolerance : 1e-6);
  }
};

TEST_P(NormKernels, AgreeWithLibTorchWithAnySumAndActivation) {
  const std::array<Activation, 4> activations{
      {{}, {.low = 0}, {.low = -0.5, .high = 1}, {.low = 0, .slope = 0.1F}}};
  for (int trial = 0; trial < 96; ++trial) {
    set_compute_threads(between(1, 3));
    std::vector<int64_t> sizes{between(1, 3), one_of({1, 3, 16, 26, 75}), between(1, 30),
                               between(5, 30)};
    if (between(0, 3) == 0) sizes.push_back(between(1, 4));
    SCOPED_TRACE(c10::str("trial ", trial, ", input ", sizes));
    check(random_batch(sizes), trial / 8 % 2 == 0, trial / 4 % 2 == 0, activations.at(trial % 4),
          2e-5);
  }
}

TEST_P(NormKernels, SiluAgreesWithLibTorchWithAndWithoutASum) {
  for (int trial = 0; trial < 24; ++trial) {
    set_compute_threads(between(1, 3));
    const std::vector<int64_t> sizes{between(1, 3), one_of({1, 3, 16, 26, 75}), between(1, 20),
                                     between(5, 20)};
    SCOPED_TRACE(c10::str("trial ", trial, ", input ", sizes));
    check(random_batch(sizes), trial / 2 % 2 == 0, trial % 2 == 0, {.silu = true}, 2e-5);
  }
  // Far beyond where the exponential overflows.
  check(random({2, 5, 6, 7}) * 1000, false, false, {.silu = true}, 2e-5);
}

TEST_P(NormKernels, InstanceNormTakesEachSampleByItself) {
  for (int trial = 0; trial < 12; ++trial) {
    set_compute_threads(between(1, 3));
    const std::vector<int64_t> sizes{between(1, 5), one_of({1, 16, 26}), between(1, 9),
                                     between(5, 30), between(5, 30)};
    SCOPED_TRACE(c10::str("trial ", trial, ", input ", sizes));
    const at::Tensor input = leaf(random(sizes) + 3 * random({sizes[0], sizes[1], 1, 1, 1}));
    const BatchNorm ours{
        leaf(random({sizes[1]})), leaf(random({sizes[1]})), {}, {}, true, 0, 1e-5, true};
    const at::Tensor exact_input = leaf(input, at::kDouble);
    const at::Tensor weight = leaf(ours.weight, at::kDouble);
    const at::Tensor bias = leaf(ours.bias, at::kDouble);
    const at::Tensor output =
        kernels::finish_batch_norm(present(kernels::begin_batch_norm(input, ours)), {.silu = true});
    const at::Tensor expected = at::silu(at::group_norm(exact_input, sizes[1], weight, bias));
    const at::Tensor gradient = random(sizes);
    output.backward(gradient);
    expected.backward(gradient.to(at::kDouble));
    expect_close(output, expected, "output", 2e-5);
    expect_close(input.grad(), exact_input.grad(), "input's gradient", 2e-5);
    expect_close(ours.weight.grad(), weight.grad(), "weight's gradient", 2e-5);
    expect_close(ours.bias.grad(), bias.grad(), "bias's gradient", 2e-5);
  }
}

TEST_P(NormKernels, KeepASmallVarianceBesideALargeMean) {
  // The mean's own rounding to float32 is 3e-5 here.
  check(random({4, 19, 40, 40}) + 1000, true, false, {}, 5e-4);
}

TEST_P(NormKernels, AnActivationDoesNotHideANan) {
  const at::Tensor input = random({2, 3, 4, 4});
  input[0][1][2][3] = NAN;
  const at::Tensor output = kernels::finish_batch_norm(
      present(kernels::begin_batch_norm(input, {{}, {}, {}, {}, true, 0.1, 1e-5})),
      {.low = 0, .high = 6});
  EXPECT_EQ(output.isnan().sum().item<int64_t>(), 2 * 4 * 4);
}

INSTANTIATE_TEST_SUITE_P(On, NormKernels, instruction_sets(), instruction_set_name);

}  // namespace
}  // namespace toolkit::test
