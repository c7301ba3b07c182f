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
    // The U-Net's volumes are no bytes, and the others' masks or heatmaps may be floats.
    EXPECT_EQ(said.find("mock: batch Byte 4") == std::string::npos, plugin == "unet_pipe");
    if (plugin == "ssd_resnet34") {
      EXPECT_THAT(said, Not(HasSubstr("mock: batch Float 4")));
    }
    const size_t third = said.find("mock: batch", said.rfind("mock: capture"));
    ASSERT_LT(third, said.rfind("mock: replay")) << said;
    EXPECT_THAT(said.substr(third, said.rfind("mock: replay") - third),
                Not(testing::AnyOf(HasSubstr("mock: wait"), HasSubstr("mock: upload"))));
  }

  /// Of four steps, the last two wait and upload only within the loss, which reads all that it
  /// needs at once, and then sends what it has matched.
  void expect_one_wait_for_matching(const std::string& flags) const {
    const std::string said = expect_as_eager(flags + " --no-eval --max-steps 4");
    EXPECT_EQ(occurrences(said, "mock: replay"), 6);
    std::string quiet = flags;
    quiet.replace(quiet.find("--log-every 1"), 13, "--log-every 0");
    std::string events;
    for (const std::string& line :
         split(train(quiet + " --no-eval --max-steps 4", "quiet", with_mock).err, '\n')) {
      if (line.starts_with("mock: ") && !events.ends_with(line[6])) events += line[6];
    }
    // The initials of batch, replay, wait and upload; the last wait is for the log.
    EXPECT_THAT(events, HasSubstr("brwurbrwurw"));
    EXPECT_THAT(events, Not(HasSubstr("p")));
  }
};

TEST_F(DeviceGraphs, SsdsStepsAreSteady) { expect_steady_steps("ssd_resnet34"); }
TEST_F(DeviceGraphs, TheUNetsStepsAreSteady) { expect_steady_steps("unet_pipe"); }
TEST_F(DeviceGraphs, FastPosesStepsAreSteady) { expect_steady_steps("fastpose"); }
TEST_F(DeviceGraphs, PraNetsStepsAreSteadyAtEachScale) { expect_steady_steps("pranet"); }

TEST_F(DeviceGraphs, VitPosesReplayedDropPathIsThatOfTheEagerStepsAfterResuming) {
  const std::string flags =
      small_run("vitpose") + "--batch-size 2 --no-eval --set model.drop_path=0.5 ";
  EXPECT_EQ(occurrences(train(flags + "--max-steps 4", "graphed", with_mock).err, "mock: replay"),
            6);
  train(flags + "--max-steps 2", "resumed", with_mock);
  succeed("train", words("--resume resumed --max-steps 4"), with_mock);
  expect_same_bits("resumed", "graphed");
}

TEST_F(DeviceGraphs, DetrIsReplayedAroundItsMatching) {
  expect_one_wait_for_matching(small_run("detr") + "--batch-size 2 --set model.dropout=0.1");
}

TEST_F(DeviceGraphs, DfineIsReplayedAroundItsMatchingWhateverItsObjects) {
  expect_one_wait_for_matching(small_run("dfine") + "--batch-size 2");
}

TEST_F(DeviceGraphs, RfdetrIsReplayedAndItsMasksAndMuonGiveTheEagerWeights) {
  for (const std::string points : {"uncertain", "boxes"}) {
    const std::string said =
        expect_as_eager(small_run("rfdetr", "muon") + "--batch-size 2 --no-eval --max-steps 4 " +
                        "--set loss.mask_points=" + points);
    EXPECT_EQ(occurrences(said, "mock: replay"), 6);
  }
}

TEST_F(DeviceGraphs, DfinesPaddedDenoisingTrainsAsTheCpusDoes) {
  // No number of objects but 1 divides 7. The second scale has the CPU count objects in an image
  // that it does not hold.
  const std::string flags = small_run("dfine") +
                            "--batch-size 3 --no-eval --max-steps 1 --lr 0.0001 --set "
                            "kernels=reference --set model.denoising=7 --set train.scales=1,1.5";
  train(flags, "cpu");
  train(flags, "mock", with_mock);
  EXPECT_NEAR(losses("mock").at(0), losses("cpu").at(0), 1e-5 * losses("cpu").at(0));
  expect_close("mock", "cpu", 1e-4);
}

TEST_F(DeviceGraphs, DropoutAccumulationAndShortBatchesAreReplayedExactly) {
  // Of 9 steps, the first is only eager, and the second is replayed as a check.
  const std::string said = expect_as_eager("--plugin fickle");
  EXPECT_EQ(occurrences(said, "mock: replay"), 2 * 8);
  EXPECT_EQ(occurrences(said, "mock: upload"), 1);
  EXPECT_EQ(occurrences(expect_as_eager(
                            "--plugin fickle --batch-size 2 --set train.accumulate=3 --no-eval"),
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
