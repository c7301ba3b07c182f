// Training steps on fixtures/mock_device.cpp, replayed as graphs and not.
#include "support/scaling_test.hpp"

namespace toolkit::test {
namespace {

class DeviceGraphs : public ScalingTest {
 protected:
  void SetUp() override {
    ScalingTest::SetUp();
#if !__has_include(<ATen/core/GraphImplInterface.h>)
    GTEST_SKIP() << "this LibTorch gives the mock device no way to offer graphs";
#endif
  }

  static size_t occurrences(const std::string& text, const std::string& part) {
    size_t count = 0;
    for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1))
      ++count;
    return count;
  }

  void expect_same_bits(const std::string& run, const std::string& other) const {
    EXPECT_TRUE(tensor_bytes(run + "/last.safetensors") ==
                tensor_bytes(other + "/last.safetensors"))
        << run;
    EXPECT_EQ(losses(run), losses(other)) << run;
  }

  /// Returns what the run said that could have had graphs.
  std::string expect_as_eager(const std::string& flags, const Strings& variables = {}) const {
    for (const char* run : {"eager", "graphed"}) fs::remove_all(scratch / run);
    EXPECT_THAT(train(flags + " --set kernels=reference", "eager", with_mock).err,
                AllOf(HasSubstr("Steps are eager"), Not(HasSubstr("mock: replay"))));
    const std::string said = train(flags, "graphed", with_mock + variables).err;
    expect_same_bits("graphed", "eager");
    EXPECT_THAT(said, Not(HasSubstr("no fixed order")));
    return said;
  }

  /// Two eager steps are the CPU's. Resumed for two more, they give the same bits as four with
  /// graphs, of which the last two neither wait, upload a constant nor collate.
  void expect_steady_steps(const std::string& plugin) const {
    std::string flags = small_run(plugin) + calm_start(plugin) +
                        "--lr 0.0001 --batch-size 3 --set train.epoch_samples=24 --loss-scale "
                        "dynamic --ema --set train.clip_norm=10 ";
    flags.replace(flags.find("--log-every 1"), 13, "--log-every 0");
    if (plugin == "pranet") flags.replace(flags.find("scales=1"), 8, "scales=1,1.5");
    const std::string eager = flags + "--max-steps 2 --set kernels=reference";
    train(eager, "cpu");
    train(eager + " --device mock:1", "eager", with_mock);
    expect_close("eager", "cpu", 1e-4);
    const double loss = events("cpu", "eval").at(0)["metrics"]["loss"];
    EXPECT_NEAR(events("eager", "eval").at(0)["metrics"]["loss"], loss, 1e-4 * loss);

    succeed("train", words("--resume eager --max-steps 4 --no-eval"), with_mock);
    const std::string said =
        train(flags + "--max-steps 4 --no-eval --device mock:1", "graphed", with_mock).err;
    EXPECT_TRUE(tensor_bytes("graphed/last.safetensors") == tensor_bytes("eager/last.safetensors"));
    EXPECT_THAT(said, Not(testing::AnyOf(HasSubstr("are eager"), HasSubstr("no fixed order"),
                                         HasSubstr("mock: pin"))));
    const size_t third = said.find("mock: batch", said.rfind("mock: capture"));
    ASSERT_LT(third, said.rfind("mock: replay")) << said;
    EXPECT_THAT(said.substr(third, said.rfind("mock: replay") - third),
                Not(testing::AnyOf(HasSubstr("mock: wait"), HasSubstr("mock: upload"))));
  }

  void expect_first_loss_as_on_the_cpu(const std::string& flags) const {
    train(flags + " --max-steps 1", "cpu");
    EXPECT_NEAR(losses("graphed").at(0), losses("cpu").at(0), 1e-3 * losses("cpu").at(0));
  }
};

TEST_F(DeviceGraphs, SsdsStepsAreSteady) { expect_steady_steps("ssd_resnet34"); }
TEST_F(DeviceGraphs, TheUNetsStepsAreSteady) { expect_steady_steps("unet_pipe"); }
TEST_F(DeviceGraphs, FastPosesStepsAreSteady) { expect_steady_steps("fastpose"); }
TEST_F(DeviceGraphs, PraNetsStepsAreSteadyAtEachScale) { expect_steady_steps("pranet"); }

TEST_F(DeviceGraphs, DetrIsReplayedAroundItsMatching) {
  const std::string flags = small_run("detr") + "--batch-size 2 --no-eval --set model.dropout=0.1";
  EXPECT_EQ(occurrences(expect_as_eager(flags + " --max-steps 4"), "mock: replay"), 6);
}

TEST_F(DeviceGraphs, DfineIsEagerForItsDenoising) {
  const std::string flags = small_run("dfine") + "--batch-size 2 --no-eval";
  EXPECT_THAT(expect_as_eager(flags + " --max-steps 2"),
              HasSubstr("Steps are eager, not replayed as graphs: the model reads a value"));
  expect_first_loss_as_on_the_cpu(flags);
}

TEST_F(DeviceGraphs, DropoutAccumulationAndShortBatchesAreReplayedExactly) {
  // Of 9 steps, the first is only eager, and the second is replayed as a check.
  const std::string said = expect_as_eager("--plugin fickle");
  EXPECT_EQ(occurrences(said, "mock: replay"), 2 * 8);
  EXPECT_EQ(occurrences(said, "mock: upload"), 1);
  EXPECT_EQ(occurrences(expect_as_eager("--plugin fickle --batch-size 2 --set train.accumulate=3"),
                        "mock: replay"),
            2 * 17);
  EXPECT_EQ(
      occurrences(expect_as_eager("--plugin fickle --batch-size 5 --set train.drop_last=false"),
                  "mock: capture"),
      2 * 2);
  EXPECT_THAT(expect_as_eager("--plugin fickle --batch-size 2 --nproc 2"),
              HasSubstr("mock: replay"));
}

TEST_F(DeviceGraphs, APhaseCapturesAnew) {
  const std::string said = expect_as_eager(
      "--plugin fickle --set phases.late.after=1 --set phases.late.optimizer.lr=0.1");
  EXPECT_EQ(occurrences(said, "mock: capture"), 2 * 2);
}

TEST_F(DeviceGraphs, AResumedRunCapturesAnewAndStaysExact) {
  train("--plugin fickle", "unbroken", with_mock);
  train("--plugin fickle --max-steps 4", "broken", with_mock);
  EXPECT_THAT(succeed("train", words("--resume broken"), with_mock).err,
              AllOf(HasSubstr("mock: replay"), Not(HasSubstr("differ"))));
  expect_same_bits("broken", "unbroken");
}

TEST_F(DeviceGraphs, WhatAGraphWouldNotRepeatStaysEagerAndIsRight) {
  struct Case {
    const char* setting;
    const char* reason;
    size_t replays;
  };
  for (const auto& [setting, reason, replays] :
       {Case{"model.way=branch", "the model does not do the same in every step", 8},
        {"model.way=number", "the model does not do the same in every step", 8},
        {"model.way=constant", "the model does not do the same in every step", 8},
        {"model.way=outputs", "the model does not do the same in every step", 8},
        {"model.way=value", "the model reads a value from the device", 0},
        {"model.way=late_value", "the model reads a value from the device", 8},
        {"model.way=draw", "the model draws random numbers on the CPU", 0},
        {"model.way=noise", "the model draws random numbers, in aten::rand_like", 0},
        {"model.way=own", "the model has an operation of its own", 0},
        {"loss.widens=true", "the loss does not use the same outputs in every step", 9}}) {
    SCOPED_TRACE(setting);
    const std::string said = expect_as_eager(fmt::format("--plugin fickle --set {}", setting));
    EXPECT_THAT(said,
                HasSubstr(fmt::format("Steps are eager, not replayed as graphs: {}", reason)));
    EXPECT_EQ(occurrences(said, "mock: replay"), replays);
  }
}

TEST_F(DeviceGraphs, AFaultyGraphIsNotUsed) {
  EXPECT_THAT(expect_as_eager("--plugin fickle", {"MOCK_FAULT=replay"}),
              HasSubstr("the first replay differed from an eager step"));
  EXPECT_THAT(expect_as_eager("--plugin fickle", {"MOCK_FAULT=capture"}),
              AllOf(HasSubstr("the capture failed"), HasSubstr("it was made to")));
  EXPECT_THAT(expect_as_eager("--plugin fickle", {"MOCK_FAULT=memory"}),
              AllOf(HasSubstr("no memory for both"), Not(HasSubstr("mock: capture"))));
}

}  // namespace
}  // namespace toolkit::test
