// What training on a GPU is made of, as far as it runs on the CPU too.
#include "host/ops/device.hpp"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/DeviceAccelerator.h>
#include <ATen/ops/grid_sampler.h>
#include <ATen/ops/rand.h>
#include <ATen/ops/upsample_bilinear2d.h>

#include "host/ops/constants.hpp"
#include "host/ops/cuda_card.hpp"
#include "host/ops/ordered.hpp"
#include "host/train/image_bytes.hpp"
#include "host/train/starvation.hpp"
#include "support/host_test.hpp"

namespace toolkit::test {
namespace {

class OrderedGradients : public testing::Test {
 protected:
  using Inputs = std::vector<at::Tensor>;
  using Function = std::function<at::Tensor(const Inputs&)>;

  at::Tensor drawn(at::IntArrayRef sizes) { return at::rand(sizes, generator_, at::kDouble); }

  /// The result, and the gradient by each input.
  void expect_same(const Function& ours, const Function& theirs, const Inputs& inputs) {
    const at::Tensor weights = drawn(theirs(inputs).sizes());
    const auto outcome_of = [&](const Function& function) {
      Inputs leaves;
      for (const at::Tensor& input : inputs) leaves.push_back(input.clone().requires_grad_());
      Inputs outcome{function(leaves)};
      outcome[0].mul(weights).sum().backward();
      for (const at::Tensor& leaf : leaves) outcome.push_back(leaf.grad());
      return outcome;
    };
    const Inputs found = outcome_of(ours);
    const Inputs expected = outcome_of(theirs);
    for (size_t i = 0; i < found.size(); ++i)
      EXPECT_TRUE(found[i].allclose(expected[i], 0, 1e-10)) << i;
  }

 private:
  at::Generator generator_ = at::detail::createCPUGenerator(1);
};

TEST_F(OrderedGradients, ResizingIsLibTorchs) {
  for (const bool corners : {false, true}) {
    for (const std::vector<int64_t>& size : {std::vector<int64_t>{11, 16}, {3, 2}, {5, 1}}) {
      expect_same([&](const Inputs& x) { return ordered_bilinear(x[0], size, corners); },
                  [&](const Inputs& x) { return at::upsample_bilinear2d(x[0], size, corners); },
                  {drawn({2, 3, 5, 7})});
    }
  }
  expect_same(
      [](const Inputs& x) { return ordered_bilinear(x[0], {7, 16}, false, 1.5, 2.4); },
      [](const Inputs& x) { return at::upsample_bilinear2d(x[0], {7, 16}, false, 1.5, 2.4); },
      {drawn({1, 2, 5, 7})});
}

TEST_F(OrderedGradients, GridSamplingIsLibTorchsInsideAndOutside) {
  for (const bool corners : {false, true}) {
    expect_same([&](const Inputs& x) { return ordered_grid_sample(x[0], x[1], corners); },
                [&](const Inputs& x) { return at::grid_sampler(x[0], x[1], 0, 0, corners); },
                {drawn({2, 3, 5, 7}), drawn({2, 9, 8, 2}).mul(5).sub(2.5)});
  }
}

TEST(DeviceConstants, AreKnownByTheirValuesAndTheLeastUsedAreDropped) {
  DeviceConstants constants;
  const auto get = [&](float value, at::IntArrayRef sizes = {4}) {
    return constants.get(at::rand(sizes).fill_(value), at::kMeta);
  };
  const at::Tensor used = get(-1);
  const at::Tensor unused = get(-2);
  EXPECT_FALSE(used.is_same(unused));
  EXPECT_FALSE(used.is_same(get(-1, {2, 2})));
  for (int i = 0; i < 2000; ++i) {
    get(static_cast<float>(i));
    ASSERT_TRUE(used.is_same(get(-1)));
  }
  EXPECT_FALSE(unused.is_same(get(-2)));
}

TEST(Starvation, IsReportedOnceAndOnlyIfTheGpuIsNotWhatIsWaitedFor) {
  const auto reports = [](const StarvationCheck::Seconds& step) {
    StarvationCheck check;
    std::vector<double> shares;
    for (int i = 0; i < 500; ++i) {
      if (const auto share = check.add(step)) shares.push_back(*share);
    }
    return shares;
  };
  EXPECT_THAT(reports({.all = 1, .for_data = 0.75, .for_device = 0.01}), ElementsAre(0.75));
  EXPECT_THAT(reports({.all = 1, .for_data = 0.5, .for_device = 0.25}), IsEmpty());
  EXPECT_THAT(reports({.all = 1, .for_data = 0.01, .for_device = 0.01}), IsEmpty());
}

TEST(CudaCards, NeedMachineCodeOfTheirGenerationOrEarlierPtx) {
  const std::string flags =
      "-gencode;arch=compute_75,code=sm_75;-gencode;arch=compute_80,code=sm_80;"
      "-gencode;arch=compute_100,code=sm_100";
  for (const int served : {75, 80, 89, 103})
    EXPECT_EQ(lack_of_kernels({"A", "", served}, flags), "");
  for (const int other : {70, 90, 120}) EXPECT_NE(lack_of_kernels({"A", "", other}, flags), "");
  EXPECT_THAT(lack_of_kernels({"P100", "", 60}, flags),
              HasSubstr("the P100 has compute capability 6.0, and this LibTorch has kernels for "
                        "7.5, 8.0, 10.0"));
  EXPECT_EQ(lack_of_kernels({"A", "", 120}, flags + ";-gencode;arch=compute_100,code=compute_100"),
            "");
  EXPECT_EQ(lack_of_kernels({"A", "", 60}, "no flags are known"), "");
}

using SharedCards = HostTest;

TEST_F(SharedCards, AreNamedWithTheirRanks) {
  EXPECT_NO_THROW(require_own_cards({{"H100", "GPU-1"}, {"H100", "GPU-2"}, {}, {}}));
  EXPECT_THAT(
      refusal([] { require_own_cards({{"H100", "GPU-1"}, {"H100", "GPU-2"}, {"H100", "GPU-2"}}); }),
      HasSubstr("ranks 1 and 2 both have the H100 (GPU-2)"));
}

TEST(ImageBytes, AreAddedOnlyIfTheyGiveTheVerySameImage) {
  const at::Tensor bytes =
      at::rand({2, 30, 41}, at::detail::createCPUGenerator(1)).mul(256).to(at::kByte);
  const at::Tensor rules = tensor({58.395, 123.675, 57.12, 116.28}, {2, 2});
  const auto added_for = [&](double change) {
    const at::Tensor image =
        bytes.sub(rules.select(1, 1).reshape({2, 1, 1})).div(rules.select(1, 0).reshape({2, 1, 1}));
    image[1][29][40].add_(change);
    Record sample{{image_field(image), {"to_pixels", rules}}, {}};
    add_image_bytes(sample);
    return sample.fields.size() == 3 ? sample.fields.back().tensor : at::Tensor();
  };
  EXPECT_TRUE(added_for(0).equal(bytes));
  for (const double change : {1e-6, 1e30, -100.0, std::nan("")})
    EXPECT_FALSE(added_for(change).defined()) << change;
}

using IdleGpu = HostTest;

TEST_F(IdleGpu, IsMentionedUnlessTheCpuWasAskedFor) {
  if (at::accelerator::deviceCount() > 0) GTEST_SKIP() << "this machine's GPU is in use";
  EXPECT_EQ(note_on_idle_gpu(recipe("tiny"), scratch / "gpus"), "");
  fs::create_directory(scratch / "gpus");
  EXPECT_EQ(note_on_idle_gpu(recipe("tiny"), scratch / "gpus"), "");
  scratch.write("gpus/0000:01:00.0/information", "");
  EXPECT_THAT(note_on_idle_gpu(recipe("tiny"), scratch / "gpus"),
              HasSubstr("Using the CPU, though this machine has an NVIDIA GPU"));
  EXPECT_EQ(note_on_idle_gpu(recipe("tiny", "{device: cpu}"), scratch / "gpus"), "");
}

}  // namespace
}  // namespace toolkit::test
