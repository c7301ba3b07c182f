// The length of a run: budgets, epochs of a given size, and stopping early.
#include "support/scaling_test.hpp"

namespace toolkit::test {
namespace {

/// `tiny` has 12 samples in batches of 4, with batch norm, dropout and a random transform.
class Pacing : public ScalingTest {
 protected:
  void expect_same_end(const std::string& run, const std::string& other) const {
    EXPECT_TRUE(tensor_bytes(run + "/last.safetensors") ==
                tensor_bytes(other + "/last.safetensors"))
        << run;
  }
  std::vector<double> scores(const std::string& run) const {
    std::vector<double> all;
    for (const Json& line : events(run, "eval")) all.push_back(line["metrics"]["loss"]);
    return all;
  }
};

TEST_F(Pacing, ABudgetThatIsNoTimeOrHasARivalIsRefused) {
  for (const std::string value : {"30", "soon", "0s", "-5m", "5x", "nans", "infh"}) {
    EXPECT_THAT(error_of("train", {"--plugin", "tiny", "--budget=" + value}),
                AllOf(HasSubstr("--budget"), HasSubstr("30m"), HasSubstr("'" + value + "'")));
  }
  EXPECT_THAT(error_of("data", words("plan . --budget 30")), HasSubstr("with its unit"));
  EXPECT_THAT(error_of("train", words("--plugin tiny --budget 1m --max-time 1m")),
              AllOf(HasSubstr("--budget"), HasSubstr("--max-time")));
  EXPECT_THAT(listing(""), IsEmpty());
  train("--plugin tiny --max-steps 1", "run");
  EXPECT_THAT(error_of("train", words("--resume run --budget 1m")),
              AllOf(HasSubstr("--budget"), HasSubstr("--resume")));
}

TEST_F(Pacing, ABudgetedRunIsRepeatedAndResumedFromTheRecipeThatItRecorded) {
  const Outcome outcome = train(
      "--plugin tiny --budget 3s --epochs 4 --ema --log-every 0 --set checkpoint.every=1 --json",
      "run");
  EXPECT_THAT(outcome.err, HasSubstr("Expected time"));
  EXPECT_EQ(outcome.json()["finished"], true);
  EXPECT_EQ(events("run", "eval").size(), 4);
  EXPECT_THAT(read("run/config.yaml"), Not(HasSubstr("epoch_samples: 0")));

  // It is not timed, so the steps that were timed must have left no trace.
  train("--config run/config.yaml --max-steps 2", "again");
  succeed("train", words("--resume again"));
  expect_same_end("again", "run");
  // No epoch changes its length after the last but one.
  train("--resume run/checkpoints/epoch-0003.safetensors", "resumed");
  expect_same_end("resumed", "run");
}

TEST_F(Pacing, RanksAgreeOnTheLengthsThatABudgetGives) {
  train("--plugin tiny --budget 3s --log-every 0 --nproc 2", "run");
  train("--config run/config.yaml --nproc 2", "again");
  expect_same_end("again", "run");
}

TEST_F(Pacing, ABudgetTooShortForAnythingIsSaidAndEachEpochHasAStep) {
  const Outcome outcome = train("--plugin tiny --budget 0.001s", "run");
  EXPECT_THAT(outcome.err, HasSubstr("--budget is too short for 3 epochs"));
  EXPECT_EQ(losses("run").size(), 3);
}

TEST_F(Pacing, EpochsOfGivenLengthsResumeExactly) {
  const std::string flags =
      "--plugin tiny --set train.epoch_samples=20 --set phases.short.after=2 --set "
      "phases.short.train.epoch_samples=8";
  for (const int steps : {4, 11}) expect_exact_resume(flags, steps);
  EXPECT_EQ(losses("unbroken").size(), 5 + 5 + 2);
}

TEST_F(Pacing, TheRateHoldsItsPeakForTheEpochsGiven) {
  train("--plugin tiny --set schedule.warmup_epochs=0 --set schedule.hold_epochs=2", "run");
  std::vector<double> rates;
  for (const Json& line : events("run", "step")) rates.push_back(line["lr"]);
  EXPECT_THAT(rates, Pointwise(DoubleNear(1e-9), {.02, .02, .02, .02, .02, .02, .02, .015, .005}));
}

TEST_F(Pacing, ARunStopsOnceItsBestScoreIsAsOldAsItsPatienceAndCanGoOn) {
  // Its loss falls, so by this measure it soon stops improving.
  const std::string flags = "--plugin tiny --epochs 12 --set eval.better=higher --json";
  train(flags, "whole");
  const std::vector<double> all = scores("whole");
  auto end = all.begin() + 1;
  while (end != all.end() && end - std::max_element(all.begin(), end) <= 3) ++end;
  ASSERT_NE(end, all.end());
  const std::vector<double> expected(all.begin(), end);

  const Outcome stopped = train(flags + " --set train.patience=3", "run");
  EXPECT_THAT(stopped.err, HasSubstr("Stopped early"));
  EXPECT_EQ(stopped.json()["finished"], true);
  EXPECT_EQ(scores("run"), expected);

  train(flags + " --set train.patience=3 --max-steps 6", "broken");
  for (int time = 0; time < 2; ++time) {
    succeed("train", words("--resume broken"));
    expect_same_end("broken", "run");
  }
  succeed("train", words("--resume run --set train.patience=0"));
  expect_same_end("run", "whole");
}

TEST_F(Pacing, AnAverageFittedToAShortRunForgetsTheFirstWeightsAndAloneIsScored) {
  const Outcome outcome =
      train("--plugin tiny --ema --set ema.span=0.5 --set ema.only=true --max-steps 1", "run");
  EXPECT_THAT(outcome.err, Not(HasSubstr("initial weights")));
  const Values first = values("run");
  for (const auto& [name, numbers] : model_values("run"))
    EXPECT_THAT(first.at("ema/" + name), Pointwise(DoubleNear(1e-6), numbers)) << name;

  succeed("train", words("--resume run"));
  const auto loss = [&](const std::string& flags) -> double {
    return succeed("eval", words("--json --checkpoint " + flags)).json()["metrics"]["loss"];
  };
  EXPECT_FALSE(events("run", "eval").back()["metrics"].contains("ema_loss"));
  const std::vector<double> logged = scores("run");
  EXPECT_NEAR(loss("run/last.safetensors --ema"), logged.back(), 1e-6);
  EXPECT_GT(std::abs(loss("run/last.safetensors") - logged.back()), 1e-5);
  EXPECT_NEAR(loss("run"), std::ranges::min(logged), 1e-6);
}

}  // namespace
}  // namespace toolkit::test
