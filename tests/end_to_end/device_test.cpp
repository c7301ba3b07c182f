#include "support/scaling_test.hpp"

namespace toolkit::test {
namespace {

/// On fixtures/mock_device.cpp, which takes the same way through the host as a GPU.
using Devices = ScalingTest;

TEST_F(Devices, EveryCommandTakesAGpuUnaskedExceptExport) {
  const std::string said = train("--plugin tiny", "run", with_mock).err;
  EXPECT_THAT(said, AllOf(HasSubstr(" on mock:0"), HasSubstr("Computing in float32")));
  EXPECT_THAT(succeed("eval", words("--checkpoint run"), with_mock).err, HasSubstr("mock: wait"));
  EXPECT_THAT(train("--plugin tiny --device cpu", "cpu", with_mock).err, Not(HasSubstr("mock")));

  train(small_run("unet_pipe") + "--max-steps 0 --no-eval", "unet");
  EXPECT_THAT(
      succeed("export", words("--checkpoint unet/last.safetensors --out unet.onnx"), with_mock).err,
      Not(HasSubstr("mock")));
}

TEST_F(Devices, EachUpdateRuleGivesTheCpusWeightsAlsoAroundASkippedStep) {
  for (const std::string rule : {"sgd", "adamw", "rmsprop"}) {
    const std::string flags =
        "--plugin tiny --set model.plain=true --loss-scale dynamic --ema --set ema.decay=0.7 "
        "--set train.clip_value=0.5 --set optimizer.weight_decay=0.1 --set loss.use=uneven "
        "--set loss.fault=gradient --set loss.step=4 --set optimizer.name=" +
        rule;
    train(flags, rule);
    EXPECT_THAT(train(flags, rule + "_mock", with_mock).err, HasSubstr("Step 4 was skipped"));
    const Values expected = values(rule);
    for (const auto& [name, numbers] : values(rule + "_mock"))
      EXPECT_THAT(numbers, testing::Pointwise(testing::DoubleNear(1e-5), expected.at(name)))
          << name;
  }
}

TEST_F(Devices, AnOperationWithoutAnOrderedKernelIsNamedOnce) {
  const std::string flags = "--plugin fickle --set model.way=unordered";
  const std::string warning = "adaptive_avg_pool2d_backward adds in no fixed order";
  const std::string said = train(flags, "exact", with_mock).err;
  EXPECT_THAT(said, HasSubstr(warning));
  EXPECT_EQ(said.find(warning), said.rfind(warning));
  EXPECT_THAT(train(flags + " --set deterministic=false", "quick", with_mock).err,
              Not(HasSubstr(warning)));
}

TEST_F(Devices, EachRankTakesItsOwn) {
  const std::string unet = small_run("unet_pipe") + "--batch-size 2 --max-steps 2 --no-eval ";
  for (const std::string ranks : {"--nproc 2 --sync", "--pipeline 2"}) {
    for (const char* run : {"cpu", "mock"}) fs::remove_all(scratch / run);
    train(unet + ranks, "cpu");
    train(unet + ranks + " --device mock --device-list 1,0", "mock", with_mock);
    expect_close("mock", "cpu", 1e-5);
  }
  EXPECT_THAT(train("--plugin tiny --batch-size 2 --device mock --multiprocessing-distributed",
                    "all", with_mock)
                  .err,
              HasSubstr("2 processes, this one on mock:0"));
  EXPECT_THAT(run("train", words("--plugin tiny --device mock --nproc 3"), with_mock).err,
              HasSubstr("there is no mock device number 2: this machine has 2"));
}

TEST_F(Devices, ARunMovesBetweenThemAndIsScoredOnEither) {
  // The gradient of a bias before a norm is only rounding, which Adam would blow up unless both
  // devices round alike.
  const std::string flags = "--plugin tiny --set optimizer.name=adam --set kernels=reference";
  train(flags, "cpu");
  train(flags + " --device mock --max-steps 4", "moved", with_mock);
  EXPECT_THAT(succeed("train", words("--resume moved --device cpu")).err,
              HasSubstr("the run is now on the CPU, so the result will differ"));
  expect_close("moved", "cpu", 1e-4);
  const Outcome there = succeed(
      "eval", words("--checkpoint cpu --json --device mock --set eval.precision=fp32"), with_mock);
  EXPECT_THAT(there.err, HasSubstr("mock: wait"));
  EXPECT_NEAR(there.json()["metrics"]["loss"],
              succeed("eval", words("--checkpoint cpu --json")).json()["metrics"]["loss"], 1e-5);
}

TEST_F(Devices, ABatchThatDoesNotFitIsCutIntoMicroBatchesAndResumesExactly) {
  // A sample's largest tensor takes 64 KiB.
  const Strings small = with_mock + Strings{"MOCK_LARGEST=140000"};
  const std::string flags = small_run("unet_pipe") + "--batch-size 5 --epochs 2";
  EXPECT_THAT(train(flags, "cut", small).err,
              HasSubstr("A batch of 5 does not fit the GPU's memory, so it is cut into "
                        "micro-batches of 2"));
  train(flags + " --micro-batches 4 --set parallel.order=1f1b", "by_hand", with_mock);
  expect_identical("cut", "by_hand");

  train(flags + " --max-steps 2", "broken", small);
  EXPECT_THAT(succeed("train", words("--resume broken"), with_mock).err, Not(HasSubstr("differ")));
  EXPECT_TRUE(tensor_bytes("broken/last.safetensors") == tensor_bytes("cut/last.safetensors"));

  EXPECT_THAT(train(flags + " --nproc 2 --max-steps 1", "two", small).err,
              HasSubstr("is cut into"));
  EXPECT_THAT(run("train", words(flags), with_mock + Strings{"MOCK_LARGEST=40000"}).err,
              HasSubstr("out of memory while training in batches of 5"));
}

TEST_F(Devices, OneThatIsNotThereIsRefused) {
  for (const std::string device : {"cuda", "gpu", "npu", "Ascend"}) {
    const Outcome outcome =
        run("train", {"--plugin", "tiny", "--device", device}, {"CUDA_VISIBLE_DEVICES="});
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err,
                HasSubstr("error: device '" + device + "' is not available: this build supports"));
  }
  EXPECT_THAT(error_of("train", words("--plugin tiny --nproc 2 --dist-backend nccl")),
              HasSubstr("--dist-backend gloo"));
  EXPECT_FALSE(exists("runs"));
}

}  // namespace
}  // namespace toolkit::test
