// Scoring on fixtures/mock_device.cpp, and on several processes.
#include "support/scaling_test.hpp"

namespace toolkit::test {
namespace {

class DevicePrediction : public ScalingTest {
 protected:
  Outcome score(const std::string& flags, const Strings& variables = {}) const {
    return succeed("eval", words("--checkpoint run/last.safetensors --json " + flags), variables);
  }

  static void expect_scores(const Outcome& found, const Outcome& expected, double tolerance) {
    const Json ours = found.json()["metrics"];
    const Json theirs = expected.json()["metrics"];
    ASSERT_EQ(names_of(ours), names_of(theirs));
    for (const auto& [name, value] : theirs.items()) {
      if (!value.is_number()) continue;
      const double wanted = value;
      EXPECT_NEAR(ours[name], wanted, tolerance * std::max(std::abs(wanted), 1.0)) << name;
    }
  }

  /// Of five samples, the second is captured and replayed as a check, and the rest are replayed.
  static void expect_replays([[maybe_unused]] const Outcome& outcome) {
#if __has_include(<ATen/core/GraphImplInterface.h>)
    EXPECT_EQ(occurrences(outcome.err, "mock: replay"), 4);
#endif
  }
};

class DeviceFamilies : public DevicePrediction, public testing::WithParamInterface<std::string> {};

INSTANTIATE_TEST_SUITE_P(Each, DeviceFamilies,
                         testing::Values("ssd_resnet34", "detr", "dfine", "rfdetr", "pranet",
                                         "unet_pipe", "fastpose", "vitpose"),
                         [](const auto& each) { return each.param; });

TEST_P(DeviceFamilies, IsReplayedWithTheCpusScoresAndNearlySoInFloat16) {
  // These steps give batch norm statistics that matter.
  train(small_run(GetParam()) + "--no-eval --batch-size 4 --lr 0.0001 --max-steps 3", "run");
  const Outcome cpu = score("--batch-size 1");
  const Outcome exact = score("--batch-size 1 --set eval.precision=fp32", with_mock);
  expect_scores(exact, cpu, 1e-3);
  expect_replays(exact);
  EXPECT_THAT(exact.err, Not(HasSubstr("float16")));

  const Outcome half = score("--batch-size 5", with_mock);
  EXPECT_THAT(half.err, AllOf(HasSubstr("Predicting in float16"), Not(HasSubstr("overflows"))));
  const double loss = score("--batch-size 5").json()["metrics"]["loss"];
  EXPECT_NEAR(half.json()["metrics"]["loss"], loss, 0.02 * loss);
  EXPECT_NE(half.json()["metrics"]["loss"], loss);
}

TEST_F(DevicePrediction, AModelThatOverflowsFloat16OrCannotBeRecordedIsStillRight) {
  for (const auto& [way, note] : {std::pair("huge", "The model overflows in float16"),
                                  {"value", "the model cannot be recorded"}}) {
    fs::remove_all(scratch / "run");
    train(fmt::format("--plugin fickle --max-steps 0 --set model.way={}", way), "run");
    const Outcome outcome = score("", with_mock);
    EXPECT_THAT(outcome.err, HasSubstr(note));
    expect_scores(outcome, score(""), 1e-5);
  }
}

TEST_F(DevicePrediction, AFaultyGraphIsNotUsed) {
#if !__has_include(<ATen/core/GraphImplInterface.h>)
  GTEST_SKIP() << "this LibTorch gives the mock device no way to offer graphs";
#endif
  train("--plugin fickle --max-steps 1", "run");
  for (const auto& [fault, note] : {std::pair("MOCK_FAULT=replay", "the first replay differed"),
                                    {"MOCK_FAULT=capture", "the capture failed"}}) {
    const Outcome outcome =
        score("--batch-size 1 --set eval.precision=fp32", with_mock + Strings{fault});
    EXPECT_THAT(outcome.err, HasSubstr(note));
    expect_scores(outcome, score("--batch-size 1"), 1e-5);
  }
}

TEST_F(DevicePrediction, WindowsAreBlendedOnTheDeviceIfItHasRoom) {
  train(small_run("unet_pipe") + "--no-eval --batch-size 4 --max-steps 3", "run");
  const std::string flags = "--window 8 --set eval.precision=fp32";
  const Outcome there = score(flags, with_mock);
  const Outcome here = score(flags, with_mock + Strings{"MOCK_FAULT=full"});
  expect_scores(there, score(flags), 1e-3);
  expect_scores(here, there, 1e-6);
  // Each of 5 volumes has 27 windows, whose scores then stay where they are.
  EXPECT_GT(occurrences(here.err, "mock: wait"), occurrences(there.err, "mock: wait") + 100);
}

TEST_F(DevicePrediction, NnUNetTrainsThereAndItsMirroredWindowsScoreAsOnTheCpu) {
  succeed("train",
          words("--plugin nnunet --set dataset.size=16 --set dataset.val=2 --set "
                "model.features=4,8,8 --max-steps 4 --no-eval --out run"),
          with_mock);
  const std::string flags =
      "--window 12 --tta --set eval.mirror_axes=0,2 --set eval.precision=fp32";
  expect_scores(score(flags, with_mock), score(flags), 1e-3);
}

TEST_F(DevicePrediction, SeveralProcessesGiveTheScoresAndTheReportOfOne) {
  train(small_run("ssd_resnet34") + "--no-eval --batch-size 4 --max-steps 2", "run");
  const std::string flags = "--batch-size 2 --threads 1 ";
  const Outcome one = score(flags + "--report one");
  const Outcome two = score(flags + "--nproc 2 --report two");
  expect_scores(two, one, 1e-9);
  EXPECT_EQ(two.json()["samples"], 5);
  EXPECT_EQ(read_text(scratch / "two/samples.csv"), read_text(scratch / "one/samples.csv"));
  expect_scores(score(flags + "--nproc 2 --set eval.precision=fp32", with_mock), one, 1e-4);

  const std::string given = "--checkpoint run/last.safetensors --nproc ";
  EXPECT_THAT(run("eval", words(given + "3"), with_mock).err,
              HasSubstr("there is no mock device number 2"));
  EXPECT_THAT(error_of("eval", words(given + "2 --split nowhere")),
              HasSubstr("no split 'nowhere'"));
  EXPECT_THAT(error_of("eval", words(given + "2 --out results")), HasSubstr("a single process"));
  EXPECT_FALSE(exists("results"));
}

}  // namespace
}  // namespace toolkit::test
