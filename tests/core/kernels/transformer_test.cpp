#include <ATen/ops/gelu.h>
#include <ATen/ops/linspace.h>

#include "host/kernels/attention.hpp"
#include "host/kernels/gelu.hpp"
#include "kernel_test.hpp"

namespace toolkit::test {
namespace {

class TransformerKernels : public KernelTest {
 protected:
  /// [B, H, N, C], which lies in memory so, as [B, N, H, C], or as [B, H, C, N].
  at::Tensor random_heads(int64_t batch, int64_t heads, int64_t tokens, int64_t channels) {
    const int64_t layout = between(0, 2);
    if (layout == 0) return random({batch, heads, tokens, channels});
    return layout == 1 ? random({batch, tokens, heads, channels}).transpose(1, 2)
                       : random({batch, heads, channels, tokens}).transpose(2, 3);
  }

  static at::Tensor by_formula(const std::vector<at::Tensor>& in) {
    const double scale = 1 / std::sqrt(static_cast<double>(in[0].size(3)));
    return in[0].matmul(in[1].transpose(2, 3)).mul(scale).softmax(3).matmul(in[2]);
  }
};

TEST_P(TransformerKernels, AttentionAndItsGradientsAreThoseOfTheFormula) {
  for (int round = 0; round < 40; ++round) {
    set_compute_threads(between(1, 3));
    const int64_t batch = between(1, 2);
    const int64_t heads = between(1, 3);
    const int64_t queries = one_of({1, 5, 48, 49, 130});
    const int64_t keys = one_of({1, 7, 16, 65, 193});
    const int64_t channels = one_of({1, 8, 32, 80});
    const int64_t value_channels = one_of({3, 32, 72});
    const std::vector given{random_heads(batch, heads, queries, channels),
                            random_heads(batch, heads, keys, channels),
                            random_heads(batch, heads, keys, value_channels)};
    SCOPED_TRACE(c10::str(given[0].sizes(), given[2].sizes()));
    std::vector<at::Tensor> ours;
    std::vector<at::Tensor> exact;
    for (const at::Tensor& tensor : given) {
      ours.push_back(leaf(tensor));
      exact.push_back(leaf(tensor, at::kDouble));
    }
    const at::Tensor output = kernels::attend(ours[0], ours[1], ours[2]);
    const at::Tensor expected = by_formula(exact);
    expect_close(output, expected, "the output", 2e-5);
    std::vector<at::Tensor> rounded = given;
    for (at::Tensor& tensor : rounded) tensor = tensor.to(at::kBFloat16).to(at::kFloat);
    expect_close(
        kernels::attend(rounded[0], rounded[1], rounded[2], kernels::Arithmetic::kBFloat16),
        by_formula(rounded), "the output in bfloat16", 2e-2);
    const at::Tensor gradient = random_heads(batch, heads, queries, value_channels);
    output.backward(gradient);
    expected.backward(gradient.to(at::kDouble));
    for (size_t i = 0; i < 3; ++i)
      expect_close(ours[i].grad(), exact[i].grad(), "a gradient", 2e-5);
  }
}

TEST_P(TransformerKernels, AttentionTakesHugeLogitsAndSharedQueriesAndPassesOnANaN) {
  const at::Tensor query = random({1, 2, 9, 16}).add(30).expand({3, -1, -1, -1});
  const at::Tensor key = random({3, 2, 21, 16}).mul(8).sub(30);
  const at::Tensor value = random({3, 2, 21, 16});
  const at::Tensor output = kernels::attend(query, key, value);
  // Logits of thousands are rounded in their fourth decimal.
  expect_close(output,
               by_formula({query.to(at::kDouble), key.to(at::kDouble), value.to(at::kDouble)}),
               "the output", 2e-3);
  key[1][0][20][3].fill_(NAN);
  EXPECT_EQ(kernels::attend(query, key, value).isnan().sum().item<int>(), 9 * 16);
  EXPECT_FALSE(kernels::attend(query, key[0], value[0]).defined());
}

TEST_P(TransformerKernels, GeluAndItsGradientAreTheExactOnesToAMillionth) {
  set_compute_threads(2);
  const at::Tensor ours = leaf(at::linspace(-12, 12, 70'001));
  const at::Tensor exact = leaf(ours, at::kDouble);
  const at::Tensor output = kernels::apply_gelu(ours);
  const at::Tensor expected = at::gelu(exact);
  EXPECT_LE((output - expected).abs().max().item<double>(), 1e-6);
  output.sum().backward();
  expected.sum().backward();
  EXPECT_LE((ours.grad() - exact.grad()).abs().max().item<double>(), 1e-6);
  EXPECT_TRUE(kernels::apply_gelu(ours.detach().mul(NAN)).isnan().all().item<bool>());
}

INSTANTIATE_TEST_SUITE_P(, TransformerKernels, instruction_sets(), instruction_set_name);

}  // namespace
}  // namespace toolkit::test
