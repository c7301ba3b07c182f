#include <set>

#include <fcntl.h>

#include "support/command_test.hpp"

namespace toolkit::test {
namespace {

class Training : public CommandTest {
 protected:
  /// The arguments of a run of `tiny`, in the folder "run", with these recipe keys set.
  static Strings tiny(const Strings& settings = {}, const std::string& out = "run") {
    Strings arguments{"--plugin", "tiny", "--out", out};
    for (const std::string& setting : settings) arguments = arguments + Strings{"--set", setting};
    return arguments;
  }
  Json progress(const std::string& file) const {
    return Json::parse(header(file)["__metadata__"]["toolkit.progress"].get<std::string>());
  }
  std::string bytes_of(const std::string& file, const std::string& tensor) const {
    const std::vector<size_t> range = header(file)[tensor]["data_offsets"];
    return tensor_bytes(file).substr(range[0], range[1] - range[0]);
  }
  std::vector<int> steps(const std::string& event, const std::string& out = "run") const {
    std::vector<int> all;
    for (const Json& line : events(out, event)) all.push_back(line["step"]);
    return all;
  }
};

TEST_F(Training, ADatasetAndALossInPlainCAreLearnt) {
  succeed("train", tiny({"model.plain=true", "dataset.train=64", "train.epochs=20",
                         "transforms.jitter=off"}));
  EXPECT_GT(events("run", "step").front()["loss"], 1);
  EXPECT_LT(events("run", "eval").back()["metrics"]["loss"], 1e-3);
}

TEST_F(Training, TheConsoleHasALineForEachEpochAndTheStepsOnlyIfAsked) {
  const std::string calm = succeed("train", tiny({"train.epochs=2"})).err;
  EXPECT_THAT(calm, AllOf(HasSubstr("\nEpoch 1/2: loss "), HasSubstr("\nEpoch 2/2: loss "),
                          Not(HasSubstr("eta:")), Not(HasSubstr("FPS"))));
  EXPECT_THAT(read("run/train.log"), AllOf(HasSubstr("eta:"), HasSubstr("Epoch 2/2 FPS: ")));
  EXPECT_THAT(succeed("train", split("--resume run --epochs 3 --log-every 10", ' ')).err,
              AllOf(HasSubstr("eta:"), HasSubstr("Epoch 3/3 FPS: ")));
}

TEST_F(Training, TheRunFolderHoldsItsRecipeLogsAndCheckpoints) {
  const Outcome outcome =
      succeed("train",
              tiny({"log.every=2", "dataset.train=22", "train.drop_last=false", "train.epochs=2"}));
  EXPECT_EQ(outcome.out, "run/best.safetensors\n");
  EXPECT_THAT(listing("run"),
              ElementsAre("best.safetensors", "config.yaml", HasSubstr("events.out.tfevents."),
                          "last.safetensors", "metrics.jsonl", "previous.safetensors",
                          "report.html", "train.log"));
  EXPECT_THAT(read("run/train.log"), AllOf(HasSubstr("Training on 22 samples"),
                                           HasSubstr("Epoch 2/2\t[5/6]\teta: 0:00:00")));
  EXPECT_THAT(outcome.err, Not(HasSubstr("\r")));
  EXPECT_THAT(steps("step"), ElementsAre(1, 3, 5, 6, 7, 9, 11, 12));
  std::vector<int> samples;
  for (const Json& line : events("run", "step")) {
    samples.push_back(line["samples"]);
    EXPECT_GT(line["seconds"], 0);
  }
  EXPECT_THAT(samples, ElementsAre(4, 8, 8, 2, 4, 8, 8, 2));
  EXPECT_EQ(events("run", "step").at(1)["lr"].get<float>(), static_cast<float>(0.02 * 2 / 3));
  EXPECT_TRUE(header("run/last.safetensors").contains("optimizer/momentum_buffer/last.bias"));
  EXPECT_FALSE(header("run/best.safetensors").contains("optimizer/momentum_buffer/last.bias"));
}

TEST_F(Training, ValidatesEveryNEpochsAndAtTheEndAndKeepsTheNewestCheckpoints) {
  succeed("train",
          tiny({"train.epochs=7", "eval.every=3", "checkpoint.every=2", "checkpoint.keep=2"}));
  EXPECT_THAT(steps("eval"), ElementsAre(9, 18, 21));
  EXPECT_THAT(listing("run/checkpoints"),
              ElementsAre("epoch-0004.safetensors", "epoch-0006.safetensors"));
  succeed("train", tiny({}, "quiet") + Strings{"--no-eval"});
  EXPECT_THAT(steps("eval", "quiet"), IsEmpty());
  EXPECT_EQ(progress("quiet/best.safetensors")["step"], 9);
}

TEST_F(Training, TheBestCheckpointHasTheBestScoreEvenAcrossAResume) {
  for (const std::string better : {"lower", "higher"}) {
    succeed("train", tiny({"train.epochs=6", "eval.better=" + better}, better) +
                         Strings{"--max-steps", "9"});
    succeed("train", {"--resume", better});
    std::vector<Json> lines = events(better, "eval");
    std::ranges::sort(lines, {},
                      [](const Json& line) { return line["metrics"]["loss"].get<double>(); });
    const Json& best = better == "lower" ? lines.front() : lines.back();
    EXPECT_EQ(progress(better + "/best.safetensors")["step"], best["step"]);
    EXPECT_EQ(succeed("eval", {"--checkpoint", better, "--json"}).json()["metrics"],
              best["metrics"]);
  }
}

TEST_F(Training, WithoutAValidationSplitOneIsHeldOutSavedAndScoredAgain) {
  succeed("train", tiny({"dataset.val=0", "dataset.train=30"}));
  const Json split = Json::parse(read("run/split.json"));
  EXPECT_EQ(split["train"].size(), 27);
  ASSERT_EQ(split["val"].size(), 3);
  EXPECT_THAT(split["train"].get<Strings>(), Not(Contains(split["val"][0].get<std::string>())));
  EXPECT_EQ(succeed("eval", {"--checkpoint", "run/last.safetensors", "--json"}).json()["metrics"],
            events("run", "eval").back()["metrics"]);

  succeed("train",
          tiny({"dataset.train=30", "data.group_pattern=^."}, "fold") + Strings{"--fold", "1/2"});
  const Strings held = Json::parse(read("fold/split.json"))["val"];
  const auto count = [&](const char* start) {
    return std::ranges::count_if(held, [&](const auto& name) { return name.starts_with(start); });
  };
  EXPECT_THAT((std::set{count("train/1"), count("train/2")}), ElementsAre(0, 11));
}

TEST_F(Training, TheResultIsNeverAStaleBestCheckpoint) {
  succeed("train", tiny() + Strings{"--max-steps", "1"});
  const Outcome outcome = succeed("train", {"--resume", "run", "--no-eval"});
  EXPECT_EQ(outcome.out, "run/last.safetensors\n");
  EXPECT_THAT(outcome.err, HasSubstr("warning: best.safetensors is from step 1"));

  EXPECT_EQ(run("train", tiny({"eval.enabled=false"}, "stopped"), {"TINY_SIGNAL=2 5 train"}).status,
            130);
  EXPECT_EQ(progress("stopped/best.safetensors")["step"], 5);
}

TEST_F(Training, ScoringTrainingSamplesIsNeverSilent) {
  succeed("train", tiny({"dataset.val=0"}));
  EXPECT_THAT(succeed("eval", {"--checkpoint", "run"}).err, Not(HasSubstr("warning")));
  EXPECT_THAT(succeed("eval", {"--checkpoint", "run", "--split", "train"}).err,
              HasSubstr("11 of these 12 samples are training samples"));
  EXPECT_THAT(error_of("eval", {"--checkpoint", "run", "--set", "dataset.train=13"}),
              HasSubstr("has changed since training"));
}

TEST_F(Training, WeightsSavedByPyTorchComputeWhatTheyDidThere) {
  for (const char* format : {"zip", "legacy"}) {
    const std::string file =
        fmt::format("{}/tests/parity/pytorch_files/{}_tiny.pth", TOOLKIT_SOURCE_FOLDER, format);
    const Outcome outcome = succeed("eval", {"--plugin", "tiny", "--weights", file, "--json"});
    EXPECT_THAT(outcome.err, HasSubstr("9 tensors taken, 2 skipped, 0 missing"));
    EXPECT_LT(outcome.json()["metrics"]["loss"], 1e-8);
  }
}

TEST_F(Training, FreezingHoldsWeightsAndStatistics) {
  succeed("train", tiny({}, "start") + Strings{"--max-steps", "0"});
  succeed("train", tiny({"train.freeze=backbone,*.bias"}));
  for (const std::string name : {"body.first.weight", "body.norm.running_mean",
                                 "body.norm.num_batches_tracked", "last.bias", "last.weight"}) {
    EXPECT_EQ(bytes_of("run/last.safetensors", name) == bytes_of("start/last.safetensors", name),
              name != "last.weight")
        << name;
  }
  EXPECT_THAT(error_of("train", tiny({"train.freeze=*"}, "none")), HasSubstr("nothing to train"));
}

TEST_F(Training, ANonFiniteLossStopsTheRunNamingStepTermAndSamples) {
  const std::string error =
      error_of("train", tiny({"loss.use=uneven", "loss.fault=nan", "loss.step=5"}), 1);
  EXPECT_THAT(
      error,
      ::testing::ContainsRegex(
          "term 'positive' is nan at step 5 .epoch 2., on the samples (train/[0-9]+[,;] ){4}"));
  EXPECT_EQ(progress("run/last.safetensors")["step"], 3);
  EXPECT_THAT(read("run/train.log"), HasSubstr("is nan at step 5"));
}

TEST_F(Training, NonFiniteWeightsNeverReplaceACheckpoint) {
  EXPECT_THAT(error_of("train", tiny({"loss.use=uneven", "loss.fault=gradient", "loss.step=6"}), 1),
              HasSubstr("not finite after step 6"));
  EXPECT_EQ(progress("run/last.safetensors")["step"], 3);
  EXPECT_EQ(progress("run/best.safetensors")["step"], 3);
}

TEST_F(Training, ValidationIsTriedBeforeTrainingStarts) {
  EXPECT_THAT(error_of("train", tiny({"loss.use=uneven", "loss.fault=eval"}), 1),
              HasSubstr("cannot validate"));
  EXPECT_THAT(error_of("train", tiny({"eval.select=AP"})),
              HasSubstr("eval.select must be one of loss"));
  EXPECT_FALSE(exists("run"));
}

TEST_F(Training, AnotherRunsFolderIsNeverOverwritten) {
  succeed("train", tiny());
  succeed("train", tiny({}, "other"));
  const auto contents = [&] {
    Strings all;
    for (const std::string& name : listing("run")) all.push_back(name + read("run/" + name));
    return all;
  };
  const Strings before = contents();
  EXPECT_THAT(error_of("train", tiny({"seed=2"})), HasSubstr("run: it holds another run"));
  EXPECT_THAT(error_of("train", {"--resume", "other", "--out", "run"}),
              HasSubstr("it holds another run"));
  {
    const File folder(scratch / "run", O_RDONLY);
    ASSERT_TRUE(folder.try_lock());
    EXPECT_THAT(error_of("train", {"--resume", "run"}), HasSubstr("another process is training"));
  }
  EXPECT_TRUE(contents() == before);

  succeed("train", {"--plugin", "tiny"});
  succeed("train", {"--plugin", "tiny"});
  EXPECT_THAT(listing("runs"), ElementsAre("tiny", "tiny-2"));
}

}  // namespace
}  // namespace toolkit::test
