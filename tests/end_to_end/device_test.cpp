#include "support/scaling_test.hpp"

namespace toolkit::test {
namespace {

/// On fixtures/mock_device.cpp, which takes the same way through the host as a GPU.
class Devices : public ScalingTest {
 protected:
  void expect_training_without_waits(const std::string& plugin) const {
    std::string flags = small_run(plugin) + calm_start(plugin) +
                        "--lr 0.0001 --batch-size 3 --max-steps 2 --loss-scale dynamic --ema --set "
                        "train.clip_norm=10 ";
    flags.replace(flags.find("--log-every 1"), 13, "--log-every 0");
    train(flags + "--set kernels=reference", "cpu");
    const std::string said = train(flags + "--device mock:1", "mock", preloaded).err;
    const size_t first = said.find("mock: batch");
    ASSERT_NE(first, std::string::npos);
    EXPECT_THAT(said.substr(first, said.rfind("mock: batch") - first),
                Not(HasSubstr("mock: wait")));
    expect_close("mock", "cpu", 1e-4);
    const double loss = events("cpu", "eval").at(0)["metrics"]["loss"];
    EXPECT_NEAR(events("mock", "eval").at(0)["metrics"]["loss"], loss, 1e-4 * loss);
  }

  // LD_PRELOAD cannot name a path with a space in it.
  const Strings preloaded{"LD_PRELOAD=mock_device.so",
                          "LD_LIBRARY_PATH=" TOOLKIT_FIXTURE_FOLDER "/preloaded"};
};

TEST_F(Devices, SsdDoesNotWaitBetweenLogLines) { expect_training_without_waits("ssd_resnet34"); }
TEST_F(Devices, PraNetDoesNotWaitBetweenLogLines) { expect_training_without_waits("pranet"); }
TEST_F(Devices, TheUNetDoesNotWaitBetweenLogLines) { expect_training_without_waits("unet_pipe"); }
TEST_F(Devices, FastPoseDoesNotWaitBetweenLogLines) { expect_training_without_waits("fastpose"); }

TEST_F(Devices, EachRankTakesItsOwn) {
  const std::string unet = small_run("unet_pipe") + "--batch-size 2 --max-steps 2 --no-eval ";
  for (const std::string ranks : {"--nproc 2 --sync", "--pipeline 2"}) {
    for (const char* run : {"cpu", "mock"}) fs::remove_all(scratch / run);
    train(unet + ranks, "cpu");
    train(unet + ranks + " --device mock --device-list 1,0", "mock", preloaded);
    expect_close("mock", "cpu", 1e-5);
  }
  EXPECT_THAT(train("--plugin tiny --batch-size 2 --device mock --multiprocessing-distributed",
                    "all", preloaded)
                  .err,
              HasSubstr("2 processes, this one on mock:0"));
  EXPECT_THAT(run("train", words("--plugin tiny --device mock --nproc 3"), preloaded).err,
              HasSubstr("there is no mock device number 2: this machine has 2"));
}

TEST_F(Devices, ARunMovesBetweenThemAndIsScoredOnEither) {
  // The gradient of a bias before a norm is only rounding, which Adam would blow up unless both
  // devices round alike.
  const std::string flags = "--plugin tiny --set optimizer.name=adam --set kernels=reference";
  train(flags, "cpu");
  train(flags + " --device mock --max-steps 4", "moved", preloaded);
  succeed("train", words("--resume moved --device cpu"));
  expect_close("moved", "cpu", 1e-4);
  const Outcome there = succeed("eval", words("--checkpoint cpu --json --device mock"), preloaded);
  EXPECT_THAT(there.err, HasSubstr("mock: wait"));
  EXPECT_NEAR(there.json()["metrics"]["loss"],
              succeed("eval", words("--checkpoint cpu --json")).json()["metrics"]["loss"], 1e-5);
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
