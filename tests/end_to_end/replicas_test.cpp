#include "support/scaling_test.hpp"

namespace toolkit::test {
namespace {

class Replicas : public ScalingTest {
 protected:
  void expect_two_to_match_one(const std::string& plugin) const {
    const std::string flags =
        small_run(plugin) + calm_start(plugin) + "--lr 0.001 --max-steps 3 --no-eval --batch-size ";
    train(flags + "4", "one");
    train(flags + "2 --nproc 2 --sync", "two");
    ASSERT_EQ(losses("one").size(), 3);
    EXPECT_THAT(losses("two"), Pointwise(DoubleNear(1e-4 * losses("one")[0]), losses("one")));
    EXPECT_EQ(events("two", "step")[0]["samples"], 4);
    expect_close("two", "one", 1e-4);
  }

  const std::string plain = "--plugin tiny --set model.plain=true --set loss.use=uneven ";
};

TEST_F(Replicas, TwoOfSsdMatchOneWithTwiceTheBatch) { expect_two_to_match_one("ssd_resnet34"); }
TEST_F(Replicas, TwoOfPraNetMatchOneWithTwiceTheBatch) { expect_two_to_match_one("pranet"); }
TEST_F(Replicas, TwoOfTheUNetMatchOneWithTwiceTheBatch) { expect_two_to_match_one("unet_pipe"); }

TEST_F(Replicas, BatchNormIsSharedOnlyWithSyncAndAlsoByLibTorchsKernels) {
  const std::string flags =
      small_run("unet_pipe") + "--set kernels=reference --max-steps 2 --no-eval --batch-size ";
  train(flags + "4", "one");
  train(flags + "2 --nproc 2 --sync", "shared");
  train(flags + "2 --nproc 2", "apart");
  expect_close("shared", "one", 1e-5);
  EXPECT_GT(std::abs(losses("apart")[0] - losses("one")[0]),
            10 * std::abs(losses("shared")[0] - losses("one")[0]) + 1e-6);
}

TEST_F(Replicas, TermsAreDividedByTheCountsOfAllRanksAndOnlyTheFirstSpeaks) {
  train(plain + "--batch-size 6", "one");
  const Outcome three = train(plain + "--batch-size 2 --nproc 3", "three");
  EXPECT_THAT(losses("three"), Pointwise(DoubleNear(1e-5), losses("one")));
  expect_close("three", "one", 1e-5);
  EXPECT_EQ(three.out, "three/best.safetensors\n");
  EXPECT_EQ(three.err.find("Finished"), three.err.rfind("Finished"));
  EXPECT_THAT(read("three/train.log"), HasSubstr("world_size: 3"));
  EXPECT_THAT(three.err, HasSubstr("| distributed init (rank 2): tcp://127.0.0.1:"));
  EXPECT_EQ(listing("three").size(), listing("one").size());
}

TEST_F(Replicas, ValidationCountsEachOfAnOddNumberOfSamplesOnce) {
  for (const std::string plugin : {"ssd_resnet34", "unet_pipe"}) {
    train(small_run(plugin) + "--nproc 2 --batch-size 2 --max-steps 1 --set eval.batch_size=2",
          plugin);
    const Json alone = succeed("eval", words("--threads 1 --json --checkpoint " + plugin)).json();
    EXPECT_EQ(alone["samples"], 5);
    const Json shared = events(plugin, "eval").at(0)["metrics"];
    ASSERT_GT(shared.size(), 2);
    for (const auto& [name, value] : shared.items())
      EXPECT_NEAR(value, alone["metrics"][name], 1e-9) << name;
  }
  // More ranks than batches.
  train(plain + "--set dataset.val=1 --batch-size 6", "one");
  train(plain + "--set dataset.val=1 --batch-size 2 --nproc 3", "three");
  EXPECT_NEAR(events("three", "eval").back()["metrics"]["loss"],
              events("one", "eval").back()["metrics"]["loss"], 1e-5);
}

TEST_F(Replicas, ResumeIsExact) {
  expect_exact_resume("--plugin tiny --nproc 2 --batch-size 2", 4);
  expect_exact_resume(
      "--plugin tiny --nproc 3 --batch-size 2 --sync --amp --ema --set ema.decay=0.5", 3);
}

TEST_F(Replicas, ACheckpointResumesOnAnotherNumber) {
  train(plain + "--batch-size 4", "one");
  train(plain + "--batch-size 2 --nproc 2 --max-steps 4", "moved");
  EXPECT_THAT(succeed("train", words("--resume moved --nproc 1 --batch-size 4 --max-steps 7")).err,
              HasSubstr("the run had 2 replicas and now has 1"));
  succeed("train", words("--resume moved --nproc 4 --batch-size 1"));
  EXPECT_THAT(losses("moved"), Pointwise(DoubleNear(1e-5), losses("one")));
  expect_close("moved", "one", 1e-5);

  // At the same batch a process, the steps are twice as many: 4 of them, and then 4 and 6 more.
  train(plain + "--batch-size 2 --nproc 2 --max-steps 4", "halved");
  EXPECT_EQ(succeed("train", words("--resume halved --nproc 1 --json")).json()["step"], 14);
  int64_t samples = 0;
  for (const Json& line : events("halved", "step")) samples += line["samples"].get<int64_t>();
  EXPECT_EQ(samples, 36);
}

TEST_F(Replicas, AFailureIsReportedOnceWithItsStatus) {
  EXPECT_THAT(error_of("train", words("--plugin tiny --nproc 2 --weights absent.pth")),
              HasSubstr("absent.pth"));
  EXPECT_FALSE(exists("runs"));
  const std::string faulty = plain + "--nproc 2 --batch-size 2 --set loss.step=2 --set loss.fault=";
  EXPECT_THAT(error_of("train", words(faulty + "throw"), 1), HasSubstr("the loss gave up"));
  EXPECT_THAT(error_of("train", words(faulty + "nan"), 1),
              AllOf(HasSubstr("positive"), HasSubstr("step 2")));
}

}  // namespace
}  // namespace toolkit::test
