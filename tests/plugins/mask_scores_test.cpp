#include "support/mask_test.hpp"

namespace toolkit::test {
namespace {

class MaskScores : public MaskTest {
 protected:
  void add(const std::string& stem, const Numbers& prediction, const Numbers& mask,
           size_t width) const {
    write_grey("found/" + stem + ".png", prediction, width);
    write_grey("truth/masks/" + stem + ".png", mask, width);
  }
  Json score() const { return metric.score_files(scratch / "truth", scratch / "found"); }

  Metric metric{session, {{"use", "mask_scores"}}, Json::object()};
};

TEST_F(MaskScores, AgreeWithPySodMetricsFromFilesAndFromLogits) {
  std::vector<Record> tallies;
  for (const Json& pair : peers["pairs"]) {
    add(std::to_string(tallies.size()), pair[0], pair[1], 19);
    // Fainter than the file's map, which the protocol's stretch undoes.
    const at::Tensor logits = tensor(pair[0], {1, 14, 19}).div(255).mul(0.5).add(0.25).logit();
    tallies.push_back(metric.tally({{{"mask", tensor(pair[1], {1, 14, 19}).div(255)}}, {}},
                                   {{{"mask_logits", logits}}, {}}));
  }
  for (const Json& results : {score(), metric.summarize(tallies)}) {
    for (const auto& [name, value] : peers["scores"].items()) {
      // PySODMetrics does not count specificity as 0 where nothing of the object is found.
      if (name.ends_with("Spe")) continue;
      EXPECT_NEAR(results.at(name), value, 1e-6) << name;
    }
  }
  EXPECT_EQ(score()["dice"], metric.summarize(tallies)["dice"]);
}

TEST_F(MaskScores, PlainDiceIsAtOneHalfAndTheCurvesRunFromAllForeground) {
  add("a", {255, 128, 127, 0}, {255, 0, 255, 0}, 2);
  const Json results = score();
  EXPECT_DOUBLE_EQ(results["dice"], 0.5);
  // Thresholds 0, 1 to 127, 128, and 129 to 255.
  EXPECT_NEAR(results["meanDic"], (4 / 6.0 + 127 * 0.8 + 0.5 + 127 * 2 / 3.0) / 256, 1e-12);
  EXPECT_NEAR(results["meanSpe"], (128 * 0.5 + 127) / 256, 1e-12);
  add("a", {1, 1, 0, 0}, {1, 1, 1, 0}, 2);
  EXPECT_DOUBLE_EQ(score()["dice"], 0.8);
}

TEST_F(MaskScores, EmptyMasksAndEmptyQuadrantsGiveNumbers) {
  add("a", {0, 0, 0, 0}, {0, 0, 0, 0}, 2);
  EXPECT_EQ(score()["empty_masks"], 1);
  EXPECT_EQ(score()["wFm"], 0);
  EXPECT_EQ(score()["maxDice"], 0);
  EXPECT_EQ(score()["dice"], 1);
  add("a", {0, 0, 0, 255}, {0, 0, 0, 255}, 2);  // The centroid is on the last row and column.
  EXPECT_NEAR(score()["Sm"], 1, 1e-9);
  add("a", {0, 255, 255, 0}, {255, 0, 0, 0}, 2);
  EXPECT_EQ(score()["maxSpe"], 0);  // Only the threshold 0 finds any of the object.
}

TEST_F(MaskScores, MissingPredictionsFailAndWronglySizedOnesAreLeftOnDisk) {
  write_grey("truth/masks/a.png", {0, 0, 255, 255}, 4);
  fs::create_directories(scratch / "found");
  EXPECT_THAT(refusal([&] { score(); }), HasSubstr("--predictions needs a folder with images"));
  const std::string before = read_bytes(write_grey("found/a.png", {0, 255}, 2));
  EXPECT_EQ(score()["dice"], 1);
  EXPECT_EQ(read_bytes(scratch / "found/a.png"), before);
  EXPECT_THAT(messages, ElementsAre(HasSubstr("1 predictions were resized")));
  write_grey("truth/masks/b.png", {0, 255}, 2);
  EXPECT_THAT(refusal([&] { score(); }),
              HasSubstr("no prediction for " + scratch / "truth/masks/b.png"));
}

}  // namespace
}  // namespace toolkit::test
