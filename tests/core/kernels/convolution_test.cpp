#include "host/kernels/convolution.hpp"

#include <ATen/ops/convolution.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/silu.h>

#include "core/kernels/kernel_test.hpp"

namespace toolkit::test {
namespace {

using kernels::Convolution;
using kernels::Direction;
using Shape = std::vector<int64_t>;

// Each is the largest error in a tensor, against float64, as a share of its root mean square.
constexpr double kDirectError = 2e-5;
constexpr double kWinogradError = 1e-4;

bool is_tiled(const Shape& sizes, const Convolution& convolution, Direction direction) {
  return present(convolution.geometry(sizes)).tiling(direction, false).has_value();
}

class ConvolutionKernels : public KernelTest {
 protected:
  static at::Tensor reference(const at::Tensor& input, const Convolution& c) {
    return at::convolution(input, c.weight, c.bias, c.stride, c.padding, c.dilation, c.transposed,
                           c.output_padding, c.groups);
  }

  Convolution plain(const Shape& weight, const Shape& padding) {
    return {.weight = random(weight),
            .bias = between(0, 1) == 1 ? random({weight[0]}) : at::Tensor(),
            .stride = Shape(padding.size(), 1),
            .padding = padding,
            .dilation = Shape(padding.size(), 1),
            .output_padding = Shape(padding.size(), 0)};
  }

  void check_with_gradients(const Shape& sizes, Convolution ours, double tolerance,
                            kernels::Arithmetic arithmetic = kernels::Arithmetic::kFloat32) {
    const int64_t threads = one_of({1, 2, 3, 7});
    set_compute_threads(threads);
    SCOPED_TRACE(c10::str("input ", sizes, ", weight ", ours.weight.sizes(), ", stride ",
                          ours.stride, ", padding ", ours.padding, ", dilation ", ours.dilation,
                          ", transposed ", ours.transposed, ", threads ", threads));
    // Numbers that bfloat16 holds exactly have exact products in it.
    const auto rounded = [&](const at::Tensor& x) {
      return arithmetic == kernels::Arithmetic::kFloat32 ? x : x.copy_(x.to(at::kBFloat16));
    };
    ours.weight = rounded(ours.weight);
    const at::Tensor input = leaf(rounded(random_batch(sizes)));
    const at::Tensor exact_input = leaf(input, at::kDouble);
    Convolution exact = ours;
    exact.weight = leaf(ours.weight, at::kDouble);
    exact.bias = leaf(ours.bias, at::kDouble);
    ours.weight = leaf(ours.weight);
    ours.bias = leaf(ours.bias);

    const at::Tensor output = kernels::convolve(input, ours, arithmetic);
    const at::Tensor expected = reference(exact_input, exact);
    ASSERT_TRUE(output.defined());
    expect_close(output, expected, "output", tolerance);
    const at::Tensor gradient = rounded(random_batch(expected.sizes().vec()));
    output.backward(gradient);
    expected.backward(gradient.to(at::kDouble));
    expect_close(input.grad(), exact_input.grad(), "input's gradient", tolerance);
    expect_close(ours.weight.grad(), exact.weight.grad(), "weight's gradient", tolerance);
    if (ours.bias.defined())
      expect_close(ours.bias.grad(), exact.bias.grad(), "bias's gradient", tolerance);
  }

  void check_random_case(int trial,
                         kernels::Arithmetic arithmetic = kernels::Arithmetic::kFloat32) {
    const bool volume = trial % 4 == 0;
    const Shape channels{1, 3, 8, 15, 17, 26, 70};
    Shape sizes{between(1, 3), one_of(channels)};
    Shape weight{one_of(channels), sizes[1]};
    Convolution convolution;
    convolution.transposed = trial % 3 == 0;
    for (int axis = 0; axis < (volume ? 3 : 2); ++axis) {
      weight.push_back(between(1, volume ? 3 : 5));
      convolution.stride.push_back(between(1, 3));
      convolution.dilation.push_back(one_of({1, 1, 2}));
      const int64_t span = (weight.back() - 1) * convolution.dilation.back() + 1;
      const bool spreads = convolution.transposed;
      convolution.padding.push_back(between(0, spreads ? (span - 1) / 2 : 3));
      convolution.output_padding.push_back(spreads ? between(0, convolution.stride.back() - 1) : 0);
      sizes.push_back((spreads ? 1 : std::max<int64_t>(span - 2 * convolution.padding.back(), 1)) +
                      between(0, volume ? 4 : 12));
    }
    if (trial % 2 == 0) convolution.bias = random({weight[0]});
    if (convolution.transposed) std::swap(weight[0], weight[1]);
    convolution.weight = random_batch(weight);
    const bool tiled = is_tiled(sizes, convolution, Direction::kGather) ||
                       is_tiled(sizes, convolution, Direction::kSpread);
    check_with_gradients(sizes, convolution, tiled ? kWinogradError : kDirectError, arithmetic);
  }

  void check_winograd(const Shape& sizes, const Convolution& convolution) {
    ASSERT_TRUE(is_tiled(sizes, convolution, Direction::kGather)) << c10::str(sizes);
    check_with_gradients(sizes, convolution, kWinogradError);
  }
};

TEST_P(ConvolutionKernels, AnyStridePaddingAndDilationAgreeWithLibTorch) {
  for (int trial = 0; trial < 150; ++trial) check_random_case(trial);
}

TEST_P(ConvolutionKernels, InBFloat16OnlyTheFactorsAreRounded) {
  constexpr auto kPairs = kernels::Arithmetic::kBFloat16;
  if (!kernels::multiplies_pairs()) GTEST_SKIP() << "this instruction set has no bfloat16";
  for (int trial = 0; trial < 80; ++trial) check_random_case(trial, kPairs);
  check_with_gradients({2, 1101, 9, 23}, plain({135, 1101, 1, 1}, {0, 0}), kDirectError, kPairs);
  check_with_gradients({1, 131, 3, 3}, plain({140, 131, 3, 3}, {1, 1}), kDirectError, kPairs);
  const Convolution layer = plain({32, 32, 1, 1}, {0, 0});
  const at::Tensor input = random({1, 32, 8, 8});
  EXPECT_FALSE(kernels::convolve(input, layer, kPairs).allclose(reference(input, layer), 0, 1e-3));
}

TEST_P(ConvolutionKernels, WideLinesAreReadInPlaceWithAnyStrideAndPadding) {
  for (int trial = 0; trial < 40; ++trial) {
    const int64_t inputs = one_of({1, 3, 20});
    const int64_t side = one_of({1, 2, 5, 7});
    Convolution convolution =
        plain({one_of({5, 32, 70}), inputs, between(1, 2), side}, {between(0, 2), between(0, 9)});
    convolution.stride = {between(1, 2), between(1, 3)};
    convolution.dilation = {1, one_of({1, 1, 4})};
    check_with_gradients({2, inputs, 9, between(75, 90)}, convolution, kDirectError);
  }
}

TEST_P(ConvolutionKernels, ASumMayTakeItsAddendsPlace) {
  for (const auto& [inputs, kernel] : {std::array<int64_t, 2>{1100, 1}, {40, 3}, {5, 3}}) {
    const Convolution convolution = plain({75, inputs, kernel, kernel}, {kernel / 2, kernel / 2});
    const at::Tensor input = random({1, inputs, 20, 20});
    const at::Tensor sum = kernels::with_channels_last(random({1, 75, 20, 20}));
    Convolution unbiased = convolution;
    unbiased.bias = at::Tensor();
    const at::Tensor expected = (reference(input, unbiased) + sum).relu();
    kernels::PackedWeights(convolution.weight, Direction::kGather, true)
        .apply(input, present(convolution.geometry(input.sizes())),
               {.addend = kernels::rows_of(sum), .activation = {.low = 0}}, sum);
    expect_close(sum, expected, "output", 2 * kWinogradError);
  }
}

TEST_P(ConvolutionKernels, WideLayersAreSummedInPieces) {
  check_with_gradients({2, 1100, 9, 13}, plain({135, 1100, 1, 1}, {0, 0}), kDirectError);
  check_with_gradients({1, 130, 3, 3}, plain({140, 130, 3, 3}, {1, 1}), kDirectError);
  check_with_gradients({2, 20, 40, 41}, plain({70, 20, 1, 1}, {0, 0}), kDirectError);
}

TEST_P(ConvolutionKernels, WinogradAgreesWithLibTorchOnImages) {
  for (int trial = 0; trial < 40; ++trial) {
    const Shape channels{9, 16, 17, 26, 64, 75, 130};
    const Shape sizes{between(1, 3), one_of(channels), between(19, 35), between(19, 35)};
    check_winograd(sizes,
                   plain({one_of(channels), sizes[1], 3, 3}, {between(0, 2), between(0, 2)}));
  }
}

TEST_P(ConvolutionKernels, WinogradAgreesWithLibTorchOnVolumes) {
  for (int trial = 0; trial < 25; ++trial) {
    const Shape channels{10, 16, 19, 32, 70};
    const int64_t layers = one_of({1, 2, 3, 3, 3});
    const Shape sizes{between(1, 2), one_of(channels), between(5, 9), between(11, 15),
                      between(11, 15)};
    check_winograd(sizes, plain({one_of(channels), sizes[1], layers, 3, 3},
                                {between(0, layers - 1), between(1, 2), between(1, 2)}));
  }
}

TEST_P(ConvolutionKernels, WinogradServesWideAndTransposedLayers) {
  check_winograd({3, 200, 50, 47}, plain({200, 200, 3, 3}, {1, 1}));
  check_winograd({2, 200, 8, 12, 12}, plain({70, 200, 3, 3, 3}, {1, 1, 1}));
  check_winograd({2, 700, 4, 12, 12}, plain({16, 700, 3, 3, 3}, {1, 1, 1}));
  Convolution transposed = plain({20, 20, 3, 3}, {1, 0});
  transposed.transposed = true;
  check_winograd({2, 20, 21, 18}, transposed);
}

TEST_P(ConvolutionKernels, KeptWeightsServeEverySizeWithASumAndAnActivation) {
  for (const int64_t kernel : {1, 3}) {
    Convolution convolution = plain({75, 40, kernel, kernel}, {kernel / 2, kernel / 2});
    convolution.bias = random({75});
    const kernels::PackedWeights packed(convolution.weight, Direction::kGather, true);
    for (const int64_t side : {30, 2, 9, 45}) {
      const at::Tensor input = random_batch({2, 40, side, side});
      const at::Tensor addend = kernels::with_channels_last(random_batch({2, 75, side, side}));
      const at::Tensor output = packed.apply(input, present(convolution.geometry(input.sizes())),
                                             {.bias = convolution.bias.const_data_ptr<float>(),
                                              .addend = kernels::rows_of(addend),
                                              .activation = {.low = -3, .high = 12}});
      expect_close(output, (reference(input, convolution) + addend).clamp(-3, 12), "output",
                   2 * kWinogradError);
    }
  }
}

TEST_P(ConvolutionKernels, BalancedProductsKeepTheirDigitsWhateverARowsOrAChannelsSize) {
  const bool before = kernels::balances_products().exchange(true);
  for (int trial = 0; trial < 24; ++trial) {
    set_compute_threads(between(1, 3));
    const int64_t inputs = one_of({64, 67, 130, 1100});
    const int64_t outputs = one_of({96, 107, 176, 320});
    const int64_t kernel = inputs < 200 ? one_of({1, 2}) : 1;
    Convolution convolution = plain({outputs, inputs, kernel, kernel}, {0, 0});
    convolution.bias = at::Tensor();
    // Samples and outputs differ in size by many powers of ten, and one sample is all zeros.
    const at::Tensor of_outputs = random({outputs}).mul(4).exp();
    const at::Tensor of_samples = random({5, 1, 1, 1}).mul(4).exp();
    const at::Tensor input = random_batch({5, inputs, 2, between(2, 60)}).relu();
    input[3].zero_();
    const at::Tensor output =
        kernels::PackedWeights(convolution.weight, Direction::kGather, true, of_outputs)
            .apply(input * of_samples, present(convolution.geometry(input.sizes())), {});
    convolution.weight = convolution.weight.to(at::kDouble);
    expect_close(output / of_samples / of_outputs.view({-1, 1, 1}),
                 reference(input.to(at::kDouble), convolution), "output", kDirectError);
  }
  kernels::balances_products() = before;
}

TEST_P(ConvolutionKernels, TheSameInputsGiveTheSameBits) {
  set_compute_threads(3);
  Convolution convolution = plain({70, 33, 3, 3}, {1, 1});
  const at::Tensor input = random({3, 33, 41, 37});
  const auto gradients = [&] {
    const at::Tensor x = leaf(input);
    convolution.weight = leaf(convolution.weight);
    kernels::convolve(x, convolution).square().sum().backward();
    return std::pair(x.grad(), convolution.weight.grad());
  };
  const auto first = gradients();
  for (int trial = 0; trial < 5; ++trial) {
    const auto again = gradients();
    EXPECT_TRUE(again.first.equal(first.first));
    EXPECT_TRUE(again.second.equal(first.second));
  }
}

TEST_P(ConvolutionKernels, LeaveWrongAndUnservedCasesToLibTorch) {
  const Convolution good = plain({8, 4, 3, 3}, {0, 0});
  EXPECT_TRUE(good.geometry({1, 4, 3, 3}));
  EXPECT_FALSE(good.geometry({1, 4, 2, 3}));
  EXPECT_FALSE(good.geometry({1, 5, 3, 3}));
  EXPECT_FALSE(good.geometry({0, 4, 3, 3}));
  EXPECT_FALSE(good.geometry({4, 3, 3}));
  EXPECT_FALSE(kernels::convolve(random({1, 4, 3, 3}).to(at::kDouble), good).defined());
  Convolution bad = good;
  bad.bias = random({7});
  EXPECT_FALSE(bad.geometry({1, 4, 3, 3}));
  bad = good;
  bad.stride = {0, 1};
  EXPECT_FALSE(bad.geometry({1, 4, 3, 3}));
}

TEST_P(ConvolutionKernels, DepthwiseLayersAgreeWithLibTorch) {
  for (int trial = 0; trial < 100; ++trial) {
    const bool volume = trial % 5 == 0;
    Convolution convolution;
    convolution.groups = one_of({2, 8, 15, 16, 37});
    Shape sizes{between(1, 3), convolution.groups};
    Shape weight{convolution.groups, 1};
    for (int axis = 0; axis < (volume ? 3 : 2); ++axis) {
      weight.push_back(between(1, volume ? 3 : 5));
      convolution.stride.push_back(between(1, 3));
      convolution.dilation.push_back(one_of({1, 1, 2}));
      convolution.padding.push_back(between(0, 3));
      convolution.output_padding.push_back(0);
      const int64_t span = (weight.back() - 1) * convolution.dilation.back() + 1;
      sizes.push_back(std::max<int64_t>(span - 2 * convolution.padding.back(), 1) +
                      between(0, volume ? 4 : 20));
    }
    if (trial % 2 == 0) convolution.bias = random({weight[0]});
    convolution.weight = random_batch(weight);
    check_with_gradients(sizes, convolution, kDirectError);
  }
}

TEST_P(ConvolutionKernels, KeptWeightsTakeAScaleForEachChannelAndSiluWithAScaleAndAShift) {
  for (const auto& [kernel, groups] : {std::array<int64_t, 2>{1, 1}, {3, 1}, {3, 21}}) {
    Convolution convolution = plain({21, 21 / groups, kernel, kernel}, {kernel / 2, kernel / 2});
    convolution.groups = groups;
    convolution.bias = at::Tensor();
    const at::Tensor scale = random({21});
    const at::Tensor input = random_batch({2, 21, 23, 22});
    const at::Tensor addend = kernels::with_channels_last(random_batch({2, 21, 23, 22}));
    const at::Tensor output =
        kernels::PackedWeights(convolution.weight, Direction::kGather, true, scale)
            .apply(input, present(convolution.geometry(input.sizes())),
                   {.addend = kernels::rows_of(addend),
                    .activation = {.silu = true, .scale = -1.5, .shift = 2}});
    const at::Tensor sum = reference(input, convolution) * scale.view({21, 1, 1}) + addend;
    expect_close(output, at::silu(sum) * -1.5 + 2, "output", 2 * kWinogradError);
  }
}

TEST_P(ConvolutionKernels, ALinearLayerAgreesWithLibTorchOnRowsOfAnyRankAndLayout) {
  for (int trial = 0; trial < 30; ++trial) {
    const int64_t in = one_of({1, 4, 17, 130});
    const int64_t out = one_of({1, 4, 33, 70});
    Shape sizes{between(1, 40), in};
    for (int axis = 0; axis < trial % 3; ++axis) sizes.insert(sizes.begin(), between(1, 3));
    SCOPED_TRACE(c10::str("trial ", trial, ", input ", sizes, ", outputs ", out));
    const auto in_any_layout = [&](const at::Tensor& x) {
      return between(0, 1) == 0 ? x : x.transpose(0, -1).contiguous().transpose(0, -1);
    };
    const std::array ours{leaf(in_any_layout(random(sizes))),
                          leaf(in_any_layout(random({out, in}))),
                          leaf(trial % 2 == 0 ? random({out}) : at::Tensor())};
    const std::array exact{leaf(ours[0], at::kDouble), leaf(ours[1], at::kDouble),
                           leaf(ours[2], at::kDouble)};
    const Convolution layer = present(kernels::linear_as_convolution(sizes, ours[1], ours[2]));
    const at::Tensor output =
        kernels::image_as_rows(kernels::convolve(kernels::rows_as_image(ours[0]), layer), sizes);
    const at::Tensor expected = at::linear(exact[0], exact[1], exact[2]);
    expect_close(output, expected, "output", kDirectError);
    const at::Tensor gradient = random(expected.sizes());
    output.backward(gradient);
    expected.backward(gradient.to(at::kDouble));
    for (size_t i = 0; i < ours.size() && ours[i].defined(); ++i)
      expect_close(ours[i].grad(), exact[i].grad(), "a gradient", kDirectError);
  }
}

TEST_P(ConvolutionKernels, LeaveOtherGroupsAndOddLinearLayersToLibTorch) {
  const auto serves = [&](const Shape& weight, int64_t groups, bool transposed = false) {
    Convolution convolution = plain(weight, {1, 1});
    convolution.groups = groups;
    convolution.transposed = transposed;
    return convolution.geometry({1, 4, 5, 5}).has_value();
  };
  EXPECT_TRUE(serves({4, 1, 3, 3}, 4));
  EXPECT_FALSE(serves({4, 1, 3, 3}, 4, true));
  EXPECT_FALSE(serves({8, 1, 3, 3}, 4));
  EXPECT_FALSE(serves({4, 2, 3, 3}, 2));
  EXPECT_FALSE(serves({2, 1, 3, 3}, 2));

  const at::Tensor weight = random({3, 4});
  EXPECT_TRUE(kernels::linear_as_convolution({2, 4}, weight, {}));
  EXPECT_FALSE(kernels::linear_as_convolution({2, 5}, weight, {}));
  EXPECT_FALSE(kernels::linear_as_convolution({0, 4}, weight, {}));
  EXPECT_FALSE(kernels::linear_as_convolution({2, 4}, weight, random({2, 3})));
  EXPECT_FALSE(kernels::linear_as_convolution({2, 4}, weight.to(at::kDouble), {}));
}

INSTANTIATE_TEST_SUITE_P(On, ConvolutionKernels, instruction_sets(), instruction_set_name);

}  // namespace
}  // namespace toolkit::test
