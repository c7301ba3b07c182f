#include "support/command_test.hpp"

namespace toolkit::test {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;

class Profile : public CommandTest {
 protected:
  std::vector<Json> spans(const std::string& file, const std::string& name) const {
    const Json trace = Json::parse(read(file));
    std::vector<Json> found;
    for (const Json& span : trace["traceEvents"]) {
      if (span["name"] == name) found.push_back(span);
    }
    return found;
  }
  static double end_of(const Json& span) {
    return span["ts"].get<double>() + span["dur"].get<double>();
  }

  const Strings tiny{"--plugin", "tiny", "--prof"};
};

TEST_F(Profile, TracesTheWholeOfOneStepAndLeavesNothingElse) {
  const Outcome outcome = succeed("train", tiny);
  EXPECT_THAT(listing("."), ElementsAre("output.prof"));
  EXPECT_THAT(outcome.out, HasSubstr("calls  operation\n"));
  EXPECT_THAT(outcome.out, HasSubstr("aten::"));

  const Json trace = Json::parse(read("output.prof"));
  for (const Json& span : trace["traceEvents"]) {
    EXPECT_EQ(span["ph"], "X");
    for (const char* key : {"ts", "dur", "pid", "tid"}) EXPECT_TRUE(span[key].is_number()) << span;
  }
  double end = 0;
  for (const char* part : {"data", "forward", "loss", "backward", "optimizer"}) {
    const std::vector<Json> found = spans("output.prof", part);
    ASSERT_EQ(found.size(), 1) << part;
    EXPECT_GE(found[0]["ts"], end) << part;
    end = end_of(found[0]);
  }
  EXPECT_LE(end, end_of(spans("output.prof", "step").at(0)));
  EXPECT_THAT(to_text(spans("output.prof", "aten::linear").at(0)["args"]), HasSubstr("[4,"));
  EXPECT_FALSE(spans("output.prof", "NativeBatchNormBackward0").empty());
}

TEST_F(Profile, OwnTimesAddUpToTheStep) {
  const Json result = succeed("train", tiny + Strings{"--out", "new/folder", "--json"}).json();
  EXPECT_EQ(result["trace"], "new/folder/output.prof");
  double total = 0;
  double previous = 1e9;
  for (const Json& operation : result["operations"]) {
    const double own = operation["own_seconds"];
    EXPECT_LE(own, previous);
    EXPECT_LE(own, operation["seconds"].get<double>() + 1e-9);
    EXPECT_EQ(operation["calls"], spans(result["trace"], operation["name"]).size());
    total += previous = own;
  }
  EXPECT_NEAR(total, spans(result["trace"], "step").at(0)["dur"].get<double>() / 1e6, 1e-9);
}

TEST_F(Profile, TakesSixRealSteps) {
  const Strings faulty = tiny + Strings{"--set", "loss.use=uneven", "--set", "loss.fault=nan"};
  EXPECT_THAT(error_of("train", faulty + Strings{"--set", "loss.step=6"}, 1),
              HasSubstr("nan at step 6"));
  EXPECT_FALSE(exists("output.prof"));
  succeed("train", faulty + Strings{"--set", "loss.step=7"});
}

TEST_F(Profile, GoesRoundARunOfFewerSteps) {
  succeed("train", tiny + Strings{"--epochs", "1", "--set", "train.accumulate=3"});
  EXPECT_EQ(spans("output.prof", "forward").size(), 3);
  EXPECT_EQ(spans("output.prof", "optimizer").size(), 1);
}

TEST_F(Profile, LeavesAResumedRunAsItWas) {
  succeed("train", {"--plugin", "tiny", "--out", "run", "--max-steps", "7"});
  const auto contents = [&] {
    return read("run/last.safetensors") + read("run/metrics.jsonl") + read("run/train.log");
  };
  const std::string before = contents();
  succeed("train", {"--resume", "run", "--prof", "--out", "run"});
  EXPECT_THAT(listing("run"), Contains("output.prof"));
  EXPECT_TRUE(contents() == before);
}

TEST_F(Profile, RefusesAFileAsItsFolder) {
  succeed("train", tiny);
  EXPECT_THAT(error_of("train", tiny + Strings{"--out", "output.prof"}),
              HasSubstr("output.prof: it is a file; --out takes a folder"));
}

}  // namespace
}  // namespace toolkit::test
