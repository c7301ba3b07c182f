#include "support/volume_test.hpp"

namespace toolkit::test {
namespace {

class FalseFindings : public VolumeTest {
 protected:
  void add(const std::string& name, const Numbers& truth, const Numbers& prediction) const {
    write_grey("truth/" + name + ".png", truth, truth.size());
    write_grey("found/" + name + ".png", prediction, prediction.size());
  }
  Json score(const std::string& metric) {
    return Metric(session, {{"use", metric}}, Json::object())
        .score_files(scratch / "truth", scratch / "found");
  }
};

TEST_F(FalseFindings, CountAsZeroAndOnlyACaseWithNothingInEitherIsLeftOut) {
  add("exact", {255, 255, 0, 0}, {255, 255, 0, 0});
  for (const char* name : {"a", "b", "c"}) add(name, {0, 0, 0, 0}, {0, 255, 0, 0});
  add("nothing", {0, 0, 0, 0}, {0, 0, 0, 0});
  const Json labels = score("label_scores");
  EXPECT_EQ(labels["dice"], 0.25);
  EXPECT_EQ(labels["surface_dice"], 0.25);
  EXPECT_NEAR(labels["hd95"], 0.75 * std::sqrt(17.0), 1e-9);
  EXPECT_EQ(labels["per_class"]["foreground"]["cases"], 4);
  const Json masks = score("mask_scores");
  for (const char* name : {"dice", "maxDice", "maxIoU", "wFm"})
    EXPECT_NEAR(masks[name], 0.25, 1e-9) << name;
  EXPECT_EQ(masks["empty_masks"], 4);
}

TEST_F(FalseFindings, DoNotCountInACaseThatDoesNotAnnotateTheirClass) {
  const Metric metric(session, {{"use", "label_scores"}}, yaml("classes: [a, b, c]"));
  const Record truth{{{"mask", tensor({1, 0, 0}, {1, 1, 3}, at::kByte)},
                      {"annotated", tensor({1, 0, 1}, {3}, at::kByte)}},
                     {}};
  const Json scores = metric.summarize(
      {metric.tally(truth, {{{"mask", tensor({1, 2, 3}, {1, 1, 3}, at::kByte)}}, {}})});
  EXPECT_EQ(scores["per_class"]["b"]["cases"], 0);
  EXPECT_EQ(scores["dice"], 0.5);
}

TEST_F(FalseFindings, OfAClassThatNoTruthHasCountUnlessTheClassesAreListed) {
  scratch.write("truth/a.nii",
                TestVolume{.value = [](int x, int, int) { return x == 0 ? 1 : 0; }}.nifti());
  scratch.write("found/a.nii",
                TestVolume{.value = [](int x, int, int) { return x < 2 ? x + 1 : 0; }}.nifti());
  EXPECT_EQ(score("label_scores")["dice"], 0.5);
  scratch.write("classes.txt", "1 liver\n");
  EXPECT_EQ(score("label_scores")["dice"], 1);

  for (const char* name : {"truth", "found", "classes.txt"}) fs::remove_all(scratch / name);
  add("a", {1, 2, 0, 0}, {1, 2, 3, 0});
  EXPECT_NEAR(score("label_scores")["dice"], 2.0 / 3, 1e-9);
}

using ResultTrees = FalseFindings;

TEST_F(ResultTrees, ArePairedByThePathsBelowTheTwoFolders) {
  add("a/x", {255, 255, 0, 0}, {255, 255, 0, 0});
  add("b/x", {0, 0, 255, 255}, {0, 255, 255, 0});
  add("b/deeper/x", {255, 0, 0, 0}, {0, 0, 0, 255});
  write_grey("found/overlays/a/x.png", {9, 9}, 2);
  for (const char* metric : {"label_scores", "mask_scores"})
    EXPECT_NEAR(score(metric)["dice"], 0.5, 1e-9);
  EXPECT_THAT(messages, IsEmpty());
  fs::remove(scratch / "found/b/x.png");
  for (const char* metric : {"label_scores", "mask_scores"})
    EXPECT_THAT(refusal([&] { score(metric); }),
                HasSubstr("no prediction for " + scratch / "truth/b/x.png"));
}

}  // namespace
}  // namespace toolkit::test
