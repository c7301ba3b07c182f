#include "support/volume_test.hpp"

namespace toolkit::test {
namespace {

class OverlappingClasses : public VolumeTest {
 protected:
  static constexpr const char* kRegions =
      "{classes: [whole, core, spot], regions: true, statistics: {label_values: [1, 2, 3], "
      "regions: [[1, 2, 3], [2, 3], [3]]}}";

  /// Four pixels, whose outputs are on for: nothing; the first; the first two; only the last.
  Numbers decoded(const std::string& options, const std::string& description) {
    const Record outputs{
        {{"logits", tensor({-1, 1, 1, -1, -1, -1, 1, -1, -1, -1, -1, 1}, {3, 1, 4})}}, {}};
    return numbers(Codec(session, yaml(options), yaml(description)).decode({}, outputs), "mask");
  }

  Numbers filtered(const std::string& options, const Numbers& ids, const Sizes& shape) {
    const Filter filter(session, yaml("{use: largest_component, " + options + "}"),
                        yaml("classes: [a, b]"));
    return numbers(filter.apply({}, {{{"mask", tensor(ids, shape, at::kByte), TK_ROLE_MASK}}, {}}),
                   "mask");
  }
};

TEST_F(OverlappingClasses, ADatasetsRegionsKeepTheFilesOrderAndBecomeLayers) {
  scratch.write("dataset.json", R"({"channel_names": {"0": "T1"}, "regions_class_order": [1, 2, 3],
    "labels": {"background": 0, "whole": [1, 2, 3], "core": [2, 3], "spot": 3, "ignore": 4}})");
  const TestVolume labels{.size = {5, 1, 1},
                          .value = [](int x, int /*y*/, int /*z*/) { return x; }};
  scratch.write("imagesTr/a_0000.nii", labels.nifti());
  scratch.write("labelsTr/a.nii", labels.nifti());
  const auto dataset = open();
  EXPECT_EQ(to_text(dataset->description()["classes"]), R"(["whole","core","spot"])");
  EXPECT_EQ(to_text(dataset->description()["statistics"]["regions"]), "[[1,2,3],[2,3],[3]]");
  EXPECT_THAT(numbers(dataset->get("train", 0), "mask"),
              ElementsAre(0, 1, 2, 3, 255, 0, 0, 1, 2, 0, 0, 0, 0, 1, 0));
  EXPECT_THAT(refusal([&] {
                const Codec codec(session, yaml("use: class_masks"), dataset->description());
              }),
              HasSubstr("use the plugin nnunet"));
}

TEST_F(OverlappingClasses, ALaterRegionWinsAndBringsThoseThatCoverItsLabel) {
  EXPECT_THAT(decoded("use: class_masks", kRegions),
              ElementsAre(0, 1, 2, 3, 0, 0, 1, 2, 0, 0, 0, 1));
}

TEST_F(OverlappingClasses, StructuresThatMerelyOverlapAreEachKeptInTheOrderOfPainting) {
  const std::string description = "{classes: [a, b, c], regions: true}";
  EXPECT_THAT(decoded("use: class_masks", description), ElementsAre(0, 1, 2, 3, 0, 0, 1, 0));
  EXPECT_THAT(decoded("{use: class_masks, paint_order: [2, 3, 1]}", description),
              ElementsAre(0, 1, 1, 3, 0, 0, 2, 0));
  EXPECT_THAT(decoded("{use: class_masks, classes: [a]}", description), ElementsAre(0, 1, 1, 0));
}

TEST_F(OverlappingClasses, TheirLossIsBinaryCrossEntropyAndDiceWithoutIgnoredPixels) {
  // Both outputs say 3/4 at the first pixel and 1/2 at the second. The third is ignored.
  const double x = std::log(3);
  const Record outputs{{{"logits", tensor({x, 0, 9, x, 0, 9}, {1, 2, 1, 3})}}, {}};
  const Record batch{{{"mask", tensor({2, 1, 255, 1, 0, 0}, {1, 2, 1, 3}, at::kByte)}}, {}};
  const auto terms = [&](const std::string& statistics) {
    return Loss(session, yaml("use: dice_ce"),
                yaml("{classes: [a, b], regions: true" + statistics + "}"))
        .sum(outputs, batch, {.training = true});
  };
  const double entropy = -2 * (std::log(0.75) + std::log(0.5));
  EXPECT_THAT(numbers(terms(""), "dice"), Near({1 - (2.5 / 3.25 + 1.5 / 2.25) / 2}));
  EXPECT_THAT(numbers(terms(""), "cross_entropy"), Near({entropy / 4}));
  EXPECT_THAT(numbers(terms(", statistics: {ignore: 3}"), "cross_entropy"), Near({entropy / 2}));
}

TEST_F(OverlappingClasses, TheLargestComponentJoinsAcrossCornersButNotAroundEdges) {
  // The first two 1s touch at a corner of two slices. The last is next to one only in memory.
  const Numbers ids{1, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0, 0, 0};
  EXPECT_THAT(filtered("classes: [a]", ids, {1, 2, 2, 5}),
              ElementsAre(1, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0));
  const Numbers row{1, 0, 1, 1, 2, 0, 2, 2};
  EXPECT_THAT(filtered("", row, {1, 1, 8}), ElementsAre(0, 0, 1, 1, 0, 0, 2, 2));
  EXPECT_THAT(filtered("foreground: true", row, {1, 1, 8}), ElementsAre(0, 0, 1, 1, 2, 0, 0, 0));
  EXPECT_THAT(filtered("", {1, 0, 1}, {1, 1, 3}), ElementsAre(1, 0, 1));
  EXPECT_THAT(filtered("classes: [a]", {1, 0, 1, 1, 2, 0, 0, 0}, {2, 1, 4}),
              ElementsAre(2, 0, 1, 1, 0, 0, 0, 0));
}

}  // namespace
}  // namespace toolkit::test
