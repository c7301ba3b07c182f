#include "host/kernels/narrow.hpp"

#include <ATen/ops/convolution.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/leaky_relu.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/silu.h>

#include "host/kernels/depthwise.hpp"
#include "host/kernels/layer_norm.hpp"
#include "kernel_test.hpp"

namespace toolkit::test {
namespace {

using kernels::Arithmetic;
using kernels::Encoding;

class NarrowKernels : public KernelTest {
 protected:
  static at::Tensor per_channel(const at::Tensor& vector, const at::Tensor& like) {
    std::vector<int64_t> sizes(like.dim() - 1, 1);
    sizes[0] = -1;
    return vector.view(sizes);
  }

  /// In steps from zero, not yet rounded.
  static at::Tensor in_steps(const at::Tensor& x, const kernels::Quantization& q) {
    const at::Tensor smooth = q.smoothing.defined() ? x / per_channel(q.smoothing, x) : x;
    return (smooth / q.scale + q.zero_point).clamp(0, 255);
  }

  static at::Tensor encoded(const at::Tensor& x, const Encoding& encoding) {
    if (encoding.arithmetic != Arithmetic::kInt8) return x.to(encoding.type());
    return in_steps(x, encoding.quantization).round().to(at::kByte);
  }

  /// Still smoothed.
  static at::Tensor decoded(const at::Tensor& codes, const Encoding& encoding) {
    return (codes.to(at::kDouble) - encoding.quantization.zero_point) * encoding.quantization.scale;
  }

  /// `ours` must be `exact`, rounded to the nearest number that the encoding has.
  static void expect_rounded(const at::Tensor& ours, const at::Tensor& exact,
                             const Encoding& encoding) {
    ASSERT_EQ(ours.scalar_type(), encoding.type());
    if (encoding.arithmetic == Arithmetic::kInt8) {
      EXPECT_LE((ours - in_steps(exact, encoding.quantization)).abs().max().item<double>(), 0.502);
    } else {
      const double share = encoding.is_float() ? 0 : 1.0 / 256;
      EXPECT_TRUE(ours.to(at::kDouble).allclose(exact.to(at::kDouble), share, 1e-4));
    }
  }

  /// Of int8, with a smoothing if `smoothed` is a number of channels.
  Encoding random_int8(int64_t smoothed = 0) {
    return {Arithmetic::kInt8,
            {static_cast<float>(between(2, 5)) / 100, static_cast<int>(one_of({0, 37, 128})),
             smoothed > 0 && between(0, 1) == 1 ? random({smoothed}).abs() + 0.5 : at::Tensor()}};
  }

  Encoding random_encoding(int64_t smoothed = 0) {
    const int64_t kind = between(0, 2);
    return kind == 0   ? Encoding{}
           : kind == 1 ? Encoding{Arithmetic::kBFloat16}
                       : random_int8(smoothed);
  }

  kernels::Convolution random_convolution(int trial) {
    const size_t axes = trial % 5 == 0 ? 3 : 2;
    const bool transposed = trial % 7 == 0;
    const int64_t side = transposed ? one_of({2, 4}) : one_of({1, 3});
    std::vector<int64_t> weight{one_of({8, 26, 70}), one_of({8, 19, 64})};
    weight.resize(2 + axes, side);
    const auto each = [&](int64_t value) { return std::vector(axes, value); };
    return {.weight = random_batch(weight) / std::sqrt(weight[1] * side * side),
            .bias = between(0, 1) == 1 ? random({weight[transposed ? 1 : 0]}) : at::Tensor(),
            .stride = each(transposed ? 2 : between(1, 2)),
            .padding = each(between(0, (side - 1) / 2)),
            .dilation = each(transposed ? 1 : one_of({1, 1, 2})),
            .transposed = transposed,
            .output_padding = each(0)};
  }

  /// The weights with their scale and smoothing, as that input's arithmetic rounds them.
  static at::Tensor rounded_weights(const kernels::Convolution& c, const at::Tensor& scale,
                                    const Encoding& input) {
    at::Tensor weight = c.transposed ? c.weight.transpose(0, 1) : c.weight;
    weight = weight * per_channel(scale, weight).unsqueeze(-1);
    if (input.is_smoothed()) weight = weight * per_channel(input.quantization.smoothing, weight);
    if (input.arithmetic == Arithmetic::kInt8) {
      const at::Tensor step =
          per_channel(weight.flatten(1).abs().amax(1) / 127, weight).unsqueeze(-1);
      weight = (weight / step).round().to(at::kDouble) * step;
    } else {
      weight = weight.to(at::kBFloat16).to(at::kDouble);
    }
    return c.transposed ? weight.transpose(0, 1) : weight;
  }

  static at::Tensor activated(const at::Tensor& x, const kernels::Activation& a) {
    if (a.gelu) return at::gelu(x);
    const at::Tensor y = a.silu        ? at::silu(x)
                         : a.slope > 0 ? at::leaky_relu(x, a.slope)
                                       : x.clamp(a.low, a.high);
    return y * a.scale + a.shift;
  }

  /// Returns whether oneDNN serves the case.
  bool check_random_case(int trial, Arithmetic arithmetic) {
    SCOPED_TRACE(trial);
    const std::array<kernels::Activation, 8> activations{{{},
                                                          {.low = 0},
                                                          {.low = 0, .slope = 0.1},
                                                          {.low = -1, .high = 2},
                                                          {.silu = true},
                                                          {.gelu = true},
                                                          {.low = 0, .scale = 1.5, .shift = -0.25},
                                                          {.low = 0, .scale = -0.5}}};
    const kernels::Convolution c = random_convolution(trial);
    std::vector<int64_t> sizes{between(1, 2), c.weight.size(c.transposed ? 0 : 1)};
    while (std::ssize(sizes) < c.weight.dim()) sizes.push_back(between(5, 9));
    const bool int8 = arithmetic == Arithmetic::kInt8;
    const Encoding from = int8 ? random_int8(sizes[1]) : Encoding{arithmetic};
    const kernels::Geometry geometry = present(c.geometry(sizes));
    if (!kernels::NarrowConvolution::serves(c, geometry, from)) return false;

    const at::Tensor input = encoded(random_batch(sizes), from);
    const at::Tensor scale = random({c.weight.size(c.transposed ? 1 : 0)});
    at::Tensor exact = at::convolution(decoded(input, from), rounded_weights(c, scale, from),
                                       c.bias.defined() ? c.bias.to(at::kDouble) : c.bias, c.stride,
                                       c.padding, c.dilation, c.transposed, c.output_padding, 1);
    const auto any = [&](int64_t smoothed) {
      const Encoding drawn = random_encoding(smoothed);
      const bool may_be = drawn.arithmetic == Arithmetic::kInt8 ? int8 : serves(drawn.arithmetic);
      return may_be ? drawn : Encoding{};
    };
    kernels::NarrowConvolution::Use use{geometry, std::nullopt, activations[between(0, 7)],
                                        any(exact.size(1))};
    at::Tensor addend;
    if (!c.transposed && between(0, 1) == 1) {
      addend = encoded(random_batch(exact.sizes().vec()), use.addend.emplace(any(0)));
      exact = exact + decoded(addend, *use.addend);
    }
    const at::Tensor output = kernels::empty_channels_last(exact.sizes()).to(use.output.type());
    kernels::NarrowConvolution(kernels::NarrowWeights(c, scale, from), use)
        .apply(input, addend, output);
    expect_rounded(output, activated(exact, use.activation), use.output);
    return true;
  }

  void check_random_cases(Arithmetic arithmetic) {
    if (!serves(arithmetic)) GTEST_SKIP() << "this processor lacks the instructions, or oneDNN";
    int served = 0;
    for (int trial = 0; trial < 120; ++trial)
      served += check_random_case(trial, arithmetic) ? 1 : 0;
    EXPECT_GE(served, 100);
  }
};

TEST_P(NarrowKernels, AnyEncodingBecomesAnyOtherInAPartOfAWiderTensor) {
  for (int trial = 0; trial < 150; ++trial) {
    SCOPED_TRACE(trial);
    set_compute_threads(between(1, 3));
    const int64_t channels = one_of({1, 3, 8, 16, 26, 70, 5000});
    const Encoding from = random_encoding();
    const Encoding to = random_encoding(channels);
    const at::Tensor source = encoded(random_batch({2, channels, 3, between(1, 9)}) * 3, from);
    const int64_t margin = one_of({0, 2});
    const at::Tensor whole =
        kernels::empty_channels_last({2, channels + 2 * margin, 3, source.size(3)})
            .to(to.type())
            .fill_(7);
    const at::Tensor part = whole.narrow(1, margin, channels);
    kernels::convert({source, from}, {part, to});
    expect_rounded(part, decoded(source, from), to);
    part.fill_(7);
    EXPECT_TRUE(whole.eq(7).all().item<bool>());
  }
}

TEST_P(NarrowKernels, BFloat16IsRoundedAsLibTorchRoundsIt) {
  const at::Tensor numbers = random({1, 40, 5, 5});
  int64_t index = 0;
  for (const float odd : {1 + 0x1p-8F, 1 + 0x3p-8F, 3.4e38F, -INFINITY, NAN, -0.0F})
    numbers.view(-1)[index++].fill_(odd);
  const at::Tensor ours = kernels::empty_channels_last(numbers.sizes()).to(at::kBFloat16);
  kernels::convert({numbers}, {ours, {Arithmetic::kBFloat16}});
  EXPECT_TRUE(ours.allclose(numbers.to(at::kBFloat16), 0, 0, /*equal_nan=*/true));
}

TEST_P(NarrowKernels, PoolingIsExactInAnyEncoding) {
  for (int trial = 0; trial < 20; ++trial) {
    const Encoding encoding = random_encoding();
    const at::Tensor input = encoded(random_batch({2, one_of({4, 24, 68}), 5, 7}) - 1, encoding);
    const at::Tensor expected = at::max_pool2d(input.to(at::kFloat), {2, 1});
    const at::Tensor output = kernels::empty_channels_last(expected.sizes()).to(encoding.type());
    kernels::max_pool(
        input, {.size = {1, 2, 7}, .taps = {{0, 0, 0}, {0, 1, 0}}, .input_stride = {1, 2, 1}},
        {output, encoding});
    EXPECT_TRUE(output.to(at::kFloat).equal(expected));
  }
}

TEST_P(NarrowKernels, LayerNormWritesAnyEncoding) {
  for (int trial = 0; trial < 30; ++trial) {
    const int64_t channels = one_of({2, 17, 64, 384});
    const at::Tensor input = random_batch({1, channels, 1, between(1, 150)}) + 5;
    const kernels::LayerNorm norm{random({channels}), random({channels}), 1e-2};
    const Encoding to = random_encoding(channels);
    const at::Tensor output = kernels::empty_channels_last(input.sizes()).to(to.type());
    norm.apply(input, {output, to});
    const at::Tensor exact =
        at::layer_norm(input.transpose(1, 3).to(at::kDouble), {channels},
                       norm.weight.to(at::kDouble), norm.bias.to(at::kDouble), norm.epsilon);
    expect_rounded(output, exact.transpose(1, 3), to);
  }
}

TEST_P(NarrowKernels, AnInt8LayerIsExactButForItsRoundedWeightsAndResult) {
  check_random_cases(Arithmetic::kInt8);
}

TEST_P(NarrowKernels, ABFloat16LayerIsExactButForItsRoundedWeightsAndResult) {
  check_random_cases(Arithmetic::kBFloat16);
}

INSTANTIATE_TEST_SUITE_P(, NarrowKernels, instruction_sets(), instruction_set_name);

}  // namespace
}  // namespace toolkit::test
