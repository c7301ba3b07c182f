#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/tensor.h>
#include <torch/csrc/autograd/function.h>

#include "core/kernels/kernel_test.hpp"

namespace toolkit::test {
namespace {

class DeformableKernels : public KernelTest {
 protected:
  using Integers = std::vector<int64_t>;
  using Operands = std::array<at::Tensor, 3>;

  /// Of the value, the locations and the weights. In float64 it is LibTorch's grid sampling.
  static at::Tensor attend(const Operands& operands, const Integers& sizes,
                           const Integers& points) {
    torch::jit::Stack stack{operands[0], operands[1], operands[2], sizes, points};
    c10::Dispatcher::singleton()
        .findSchemaOrThrow("toolkit::deformable_attention", "")
        .callBoxed(stack);
    return stack.at(0).toTensor();
  }
};

TEST_P(DeformableKernels, SampleBilinearlyBetweenCellCentresWithZerosOutside) {
  // The map is [[1, 2, 3, 4], [5, 6, 7, 8]].
  const at::Tensor value = at::arange(1, 9, at::kFloat).view({1, 8, 1, 1});
  const at::Tensor locations =
      at::tensor({0.375F, 0.75F, 0.5F, 0.5F, 1.F, 0.25F, 0.F, 1.F, 1.2F, 0.5F, -1e30F, 1e30F})
          .view({1, 6, 1, 1, 2});
  const at::Tensor output =
      attend({value, locations, value.new_full({1, 6, 1, 1}, 2)}, {2, 4}, {1});
  expect_close(output.flatten(), 2 * at::tensor({6.0, 4.5, 4 / 2.0, 5 / 4.0, 0.0, 0.0}), "output",
               1e-6);
}

TEST_P(DeformableKernels, AgreeWithGridSamplingAndItsGradients) {
  for (int trial = 0; trial < 30; ++trial) {
    set_compute_threads(between(1, 3));
    Integers sizes;
    Integers points;
    int64_t cells = 0;
    int64_t count = 0;
    for (int level = 0; level <= trial % 3; ++level) {
      const int64_t height = sizes.emplace_back(between(1, 9));
      cells += height * sizes.emplace_back(between(1, 9));
      count += points.emplace_back(between(1, 4));
    }
    const int64_t batch = between(1, 3);
    const int64_t heads = between(1, 4);
    const int64_t queries = between(1, 20);
    // About a third of the points lie outside their map.
    const Operands ours{
        leaf(random({batch, heads, cells, one_of({1, 4, 16, 21, 32})}).transpose(1, 2)),
        leaf(0.5 + 0.4 * random({batch, queries, heads, count, 2})),
        leaf(random({batch, queries, heads, count}))};
    SCOPED_TRACE(c10::str("trial ", trial, ", value ", ours[0].sizes()));
    const Operands exact{leaf(ours[0], at::kDouble), leaf(ours[1], at::kDouble),
                         leaf(ours[2], at::kDouble)};
    const at::Tensor output = attend(ours, sizes, points);
    const at::Tensor expected = attend(exact, sizes, points);
    ASSERT_THAT(output.grad_fn()->name(), ::testing::HasSubstr("DeformableFunction"));
    expect_close(output, expected, "output", 2e-5);
    const at::Tensor gradient = random(expected.sizes());
    output.backward(gradient);
    expected.backward(gradient.to(at::kDouble));
    for (size_t i = 0; i < ours.size(); ++i)
      expect_close(ours[i].grad(), exact[i].grad(), "a gradient", 5e-5);
  }
}

TEST_P(DeformableKernels, RefuseShapesThatDoNotFitTogether) {
  const Operands good{random({2, 10, 3, 4}), random({2, 5, 3, 3, 2}), random({2, 5, 3, 3})};
  EXPECT_EQ(attend(good, {2, 3, 2, 2}, {1, 2}).sizes(), at::IntArrayRef({2, 5, 12}));
  EXPECT_THROW(attend(good, {2, 3, 2, 3}, {1, 2}), c10::Error);
  EXPECT_THROW(attend(good, {2, 3, 2, 2}, {2, 2}), c10::Error);
  EXPECT_THROW(attend(good, {2, 5}, {1, 2}), c10::Error);
  for (size_t i = 0; i < good.size(); ++i) {
    for (const int64_t axis : {0, 1, 2}) {
      Operands bad = good;
      bad[i] = bad[i].slice(axis, 1);
      EXPECT_THROW(attend(bad, {2, 3, 2, 2}, {1, 2}), c10::Error) << i << ", " << axis;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(On, DeformableKernels, instruction_sets(), instruction_set_name);

}  // namespace
}  // namespace toolkit::test
