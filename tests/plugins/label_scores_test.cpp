#include "support/volume_test.hpp"

namespace toolkit::test {
namespace {

class LabelScores : public VolumeTest {
 protected:
  Metric metric(const std::string& description = "{classes: [a, b]}") {
    return {session, yaml("{use: label_scores, tolerance: [1, 2.5]}"), yaml(description)};
  }
  static Record row(const Numbers& ids, int64_t layers = 1) {
    return {{{"mask", tensor(ids, {layers, 1, -1}, at::kByte)}}, {}};
  }
};

TEST_F(LabelScores, AgreeWithMonaiInMillimetresAndInPixels) {
  for (const Json& expected : monai["metrics"]) {
    Record truth{{{"mask", blobs(expected["shape"], 0)}}, {}};
    if (const Numbers s = expected["spacing"]; s.size() == 3)
      truth.set({"to_world", tensor({s[2], s[1], s[0], 1}, {4}, at::kDouble).diag()});
    const Json scores = metric().summarize(
        {metric().tally(truth, {{{"mask", blobs(expected["shape"], 0.25)}}, {}})});
    for (const char* name : {"dice", "hd95", "surface_dice"}) {
      const Numbers both = expected[name];
      EXPECT_THAT(
          (Numbers{scores["per_class"]["a"][name], scores["per_class"]["b"][name], scores[name]}),
          Near({both[0], both[1], (both[0] + both[1]) / 2}))
          << name;
    }
  }
}

TEST_F(LabelScores, AClassThatNoMaskHasIsUnavailableAndOneThatOneMaskHasScoresWorst) {
  const Json scores = metric().summarize({metric().tally(row({1, 1, 0, 0}), row({1, 1, 0, 0})),
                                          metric().tally(row({0, 0, 0, 0}), row({1, 1, 1, 1})),
                                          metric().tally(row({0, 1, 0, 0}), row({0, 0, 0, 0}))});
  EXPECT_EQ(scores["per_class"]["b"],
            yaml("{dice: null, hd95: null, surface_dice: null, cases: 0}"));
  EXPECT_EQ(scores["per_class"]["a"]["cases"], 3);
  EXPECT_EQ(scores["dice"], 1.0 / 3);
  EXPECT_NEAR(scores["hd95"], 2 * std::sqrt(17.0) / 3, 1e-9);
}

TEST_F(LabelScores, IgnoredVoxelsDoNotCountAndOverlappingOrgansBothDo) {
  const Json scores =
      metric().summarize({metric().tally(row({1, 1, 255, 2, 0, 2, 0, 0}, 2), row({1, 1, 1, 2}))});
  EXPECT_EQ(scores["per_class"]["a"]["dice"], 1);
  EXPECT_NEAR(scores["per_class"]["b"]["dice"], 2.0 / 3, 1e-9);
}

TEST_F(LabelScores, FoldersOfVolumesAndOfColourMasksAreScoredByTheirOwnValues) {
  TestVolume volume{.value = [](int x, int /*y*/, int /*z*/) { return x < 2 ? 5 : 300; }};
  scratch.write("v/labels/a.nii", volume.nifti());
  volume.value = [](int x, int /*y*/, int /*z*/) { return x < 3 ? 5 : 300; };
  scratch.write("found/a.nrrd", volume.nrrd());
  Json scores = metric("{}").score_files(scratch / "v", scratch / "found");
  EXPECT_NEAR(scores["per_class"]["class_5"]["dice"], 0.8, 1e-9);
  EXPECT_NEAR(scores["per_class"]["class_300"]["dice"], 2.0 / 3, 1e-9);
  volume.origin = {5, 0, 0};
  scratch.write("found/a.nrrd", volume.nrrd());
  EXPECT_THAT(refusal([&] { metric("{}").score_files(scratch / "v", scratch / "found"); }),
              HasSubstr("5 voxels apart"));

  scratch.write("p/masks/a.png", "P3\n4 1\n255\n0 0 0 255 255 255 200 0 0 200 0 0\n");
  write_grey("ids/a.png", {0, 1, 2, 0}, 4);
  scores = metric("{}").score_files(scratch / "p", scratch / "ids");
  EXPECT_EQ(scores["per_class"]["class_255"]["dice"], 1);
  EXPECT_NEAR(scores["per_class"]["rgb(200,0,0)"]["dice"], 2.0 / 3, 1e-9);
}

}  // namespace
}  // namespace toolkit::test
