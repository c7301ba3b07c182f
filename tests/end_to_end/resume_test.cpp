#include <csignal>
#include <thread>

#include "support/command_test.hpp"

namespace toolkit::test {
namespace {

/// `tiny` has nine steps in three epochs, with batch norm, dropout and a random transform.
class Resume : public CommandTest {
 protected:
  /// Weights, statistics and optimiser state, bit for bit.
  void expect_same_end(const std::string& run,
                       const std::string& file = "/last.safetensors") const {
    EXPECT_TRUE(tensor_bytes(run + file) == tensor_bytes("unbroken" + file)) << run;
  }
  void train(const Strings& arguments, const std::string& out) const {
    succeed("train", arguments + Strings{"--out", out});
  }
  void resume(const std::string& run) const { succeed("train", {"--resume", run}); }
  std::vector<double> losses(const std::string& run) const {
    std::vector<double> all;
    for (const Json& line : events(run, "step")) all.push_back(line["loss"]);
    return all;
  }

  const Strings tiny{"--plugin", "tiny"};
};

TEST_F(Resume, AfterALimitAtAnyStep) {
  train(tiny, "unbroken");
  for (int step = 0; step <= 9; ++step) {
    const std::string run = fmt::format("at{}", step);
    train(tiny + Strings{"--max-steps", std::to_string(step)}, run);
    EXPECT_EQ(events(run, "step").size(), step);
    EXPECT_EQ(tensor_bytes(run + "/last.safetensors") == tensor_bytes("unbroken/last.safetensors"),
              step == 9);
    resume(run);
    expect_same_end(run);
    EXPECT_EQ(losses(run), losses("unbroken"));
  }
}

TEST_F(Resume, AfterASignalInAnyStepOrValidation) {
  train(tiny, "unbroken");
  Strings moments{"3 eval", "9 eval"};
  for (int step = 1; step <= 9; ++step) moments.push_back(fmt::format("{} train", step));
  for (size_t i = 0; i < moments.size(); ++i) {
    const int signal = i % 2 == 0 ? SIGINT : SIGTERM;
    const std::string out = fmt::format("at{}", i);
    const Outcome stopped = run("train", tiny + Strings{"--out", out},
                                {fmt::format("TINY_SIGNAL={} {}", signal, moments[i])});
    EXPECT_EQ(stopped.status, 128 + signal) << stopped.err;
    EXPECT_THAT(stopped.err,
                HasSubstr(fmt::format(
                    "interrupted after step {} of 9; continue with: toolkit-train --resume {}",
                    moments[i][0], out)));
    resume(out);
    expect_same_end(out);
    expect_same_end(out, "/best.safetensors");
    EXPECT_EQ(events(out, "eval"), events("unbroken", "eval"));
  }
}

TEST_F(Resume, AfterAKillFromTheLastCheckpoint) {
  train(tiny, "unbroken");
  for (const char* step : {"2", "5"}) {
    EXPECT_EQ(
        run("train", tiny + Strings{"--out", step}, {fmt::format("TINY_SIGNAL=9 {} train", step)})
            .status,
        -SIGKILL);
    resume(step);
    expect_same_end(step);
  }
}

TEST_F(Resume, WithEveryOptimizerAccumulationAndAHeldOutSplit) {
  for (const std::string name : {"adam", "adamw", "rmsprop"}) {
    const Strings options = tiny + Strings{"--set",        "optimizer.name=" + name,
                                           "--set",        "dataset.val=0",
                                           "--batch-size", "2",
                                           "--set",        "train.accumulate=2",
                                           "--set",        "train.drop_last=false"};
    fs::remove_all(scratch / "unbroken");
    train(options, "unbroken");
    train(options + Strings{"--max-steps", "2"}, name);
    succeed("train", {"--resume", name, "--max-steps", "4", "--workers", "3"});
    EXPECT_EQ(events(name, "step").back()["step"], 4);
    resume(name);
    expect_same_end(name);
  }
}

TEST_F(Resume, FromAPeriodicCheckpointInPlaceOrElsewhere) {
  train(tiny + Strings{"--set", "checkpoint.every=1"}, "unbroken");
  succeed("train", {"--resume", "unbroken/checkpoints/epoch-0001.safetensors", "--out", "branch"});
  expect_same_end("branch");
  const Strings going_back{"--resume", "branch/checkpoints/epoch-0002.safetensors"};
  EXPECT_THAT(error_of("train", going_back), HasSubstr("has reached step 9 since"));
  scratch.write("branch/last.safetensors", "damaged");
  succeed("train", going_back);
  expect_same_end("branch");
  EXPECT_FALSE(exists("runs"));
}

TEST_F(Resume, SsdWithOtherWorkersALimitOrASignalFromOutside) {
  const Strings ssd = small_ssd() + Strings{"--epochs", "3", "--log-every", "1"};
  train(ssd + Strings{"--workers", "1"}, "unbroken");
  train(ssd + Strings{"--workers", "4"}, "four");
  expect_same_end("four");

  train(ssd + Strings{"--max-steps", "4"}, "limit");
  resume("limit");
  expect_same_end("limit");

  const pid_t process = start("train", ssd + Strings{"--out", "signal"});
  for (int i = 0;
       i < 60000 && !(exists("signal/metrics.jsonl") && !read("signal/metrics.jsonl").empty());
       ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  kill(process, SIGTERM);
  EXPECT_EQ(wait(process).status, 128 + SIGTERM);
  resume("signal");
  expect_same_end("signal");
}

TEST_F(Resume, TheStoredConfigRepeatsTheRunAndAnotherSeedDoesNot) {
  train(tiny + Strings{"--seed", "5", "--lr", "0.013"}, "unbroken");
  train({"--config", "unbroken/config.yaml"}, "again");
  expect_same_end("again");
  train({"--config", "unbroken/config.yaml", "--seed", "6"}, "other");
  EXPECT_NE(losses("other"), losses("unbroken"));
}

TEST_F(Resume, TakesTheOriginalFlagsAndMoreEpochsButNoOtherRecipe) {
  const Strings original = tiny + Strings{"--batch-size", "6", "--out", "run"};
  succeed("train", original + Strings{"--max-time", "0s"});
  EXPECT_THAT(events("run", "step"), IsEmpty());
  succeed("train", original + Strings{"--resume", "run"});
  EXPECT_THAT(succeed("train", {"--resume", "run", "--epochs", "4"}).err,
              HasSubstr("warning: train.epochs was changed"));
  EXPECT_EQ(events("run", "step").size(), 8);
  EXPECT_THAT(error_of("train", {"--resume", "run", "--batch-size", "2"}),
              HasSubstr("train.batch_size cannot change"));
  EXPECT_THAT(error_of("train", {"--resume", "run", "--epochs", "2"}), HasSubstr("past the end"));
  EXPECT_THAT(error_of("train", {"--resume", "run/best.safetensors"}),
              HasSubstr("no training state"));
  EXPECT_THAT(error_of("train", {"--resume", "absent"}), HasSubstr("absent"));
}

}  // namespace
}  // namespace toolkit::test
