#include <cmath>
#include <random>

#include <ATen/ops/full.h>
#include <ATen/ops/zeros.h>

#include "codecs/ssd_anchors/anchors.hpp"
#include "support/host_test.hpp"

namespace toolkit::test {
namespace {

using tk::Box;

std::vector<Box> published_anchors(const Numbers& steps) {
  return ssd::make_anchors({{{38, 38}, 4, 0.2, steps[0]},
                            {{19, 19}, 6, 0.35, steps[1]},
                            {{10, 10}, 6, 0.5, steps[2]},
                            {{5, 5}, 6, 0.65, steps[3]},
                            {{3, 3}, 4, 0.8, steps[4]},
                            {{1, 1}, 4, 0.95, steps[5]}},
                           {300, 300});
}

Numbers center_form(const Box& box) {
  return {box.center_y(), box.center_x(), box.height(), box.width()};
}

TEST(SsdAnchors, HaveThePublishedSizesAndOrder) {
  const std::vector<Box> anchors = published_anchors({7, 15, 30, 60, 100, 300});
  ASSERT_EQ(anchors.size(), 8732);
  const std::map<size_t, Numbers> expected{
      {0, {3.5, 3.5, 60, 60}},
      {1, {3.5, 3.5, 42.4264, 84.8528}},
      {2, {3.5, 3.5, 84.8528, 42.4264}},
      {3, {3.5, 3.5, 79.3725, 79.3725}},  // 300 * sqrt(0.2 * 0.35)
      {4, {3.5, 10.5, 60, 60}},
      {38 * 4, {10.5, 3.5, 60, 60}},
      {5772, {262.5, 262.5, 60, 60}},  // The last cell of level 0 is at 0.875 of the image.
      {5776, {7.5, 7.5, 105, 105}},
      {5779, {7.5, 7.5, 60.6218, 181.8653}},  // Ratio 3.
      {5780, {7.5, 7.5, 181.8653, 60.6218}},
      {8731, {150, 150, 292.4038, 292.4038}},  // 300 * sqrt(0.95 * 1)
  };
  for (const auto& [index, box] : expected)
    EXPECT_THAT(center_form(anchors[index]), Near(box, 1e-3)) << index;
}

TEST(SsdAnchors, ByDefaultSitOnTheirCells) {
  const double last = 300 - 150.0 / 38;
  EXPECT_THAT(center_form(published_anchors(Numbers(6, 0))[5772]), Near({last, last, 60, 60}));
  EXPECT_THAT(center_form(ssd::make_anchors({{{1, 2}, 2, 0.5}}, {100, 400})[2]),
              Near({50, 300, 50, 50}));
}

TEST(SsdMatching, NeedsMoreThanHalfExceptForEachBoxsBestAnchor) {
  const std::vector<Box> anchors{
      {0, 0, 10, 10}, {0, 0, 10, 20}, {0, 0, 10, 19}, {50, 50, 90, 90}, {50, 50, 90, 90}};
  EXPECT_THAT(ssd::match(anchors, {{0, 0, 10, 10}, {60, 60, 62, 62}}, 0.5),
              ElementsAre(0, -1, 0, 1, -1));
  EXPECT_THAT(ssd::match(anchors, {}, 0.5), ::testing::Each(-1));
}

TEST(SsdMatching, AnAnchorChangesBoxOnlyForAStrictlyBetterOne) {
  const std::vector<Box> anchors{{0, 0, 10, 10}, {0, 0, 10, 8}, {0, 2, 10, 10}, {0, 1, 10, 10}};
  EXPECT_THAT(ssd::match(anchors, {{0, 0, 10, 8}, {0, 2, 10, 10}}, 0.5), ElementsAre(0, 0, 1, 1));
}

TEST(SsdMatching, ABoxWhoseBestAnchorIsTakenGetsItsBestFreeOne) {
  const std::vector<Box> anchors{{0, 0, 40, 40}, {0, 0, 10, 10}, {0, 0, 20, 20}};
  EXPECT_THAT(ssd::match(anchors, {{0, 0, 4, 4}, {1, 1, 5, 5}}, 0.5), ElementsAre(-1, 0, 1));
}

/// The rule in anchors.hpp, by looking at every pair.
std::vector<int64_t> match_all_pairs(const std::vector<Box>& anchors, const std::vector<Box>& boxes,
                                     double threshold) {
  std::vector<int64_t> matches(anchors.size(), ssd::kBackground);
  for (size_t a = 0; a < anchors.size(); ++a) {
    const auto overlap = [&](const Box& box) { return iou(anchors[a], box); };
    const auto best = std::ranges::max_element(boxes, {}, overlap);
    if (overlap(*best) > threshold) matches[a] = best - boxes.begin();
  }
  std::vector<bool> given(anchors.size());
  for (int64_t box = 0; box < std::ssize(boxes); ++box) {
    size_t best = 0;
    double most = -1;
    for (size_t a = 0; a < anchors.size(); ++a) {
      const double overlap = iou(anchors[a], boxes[box]);
      if (given[a] || overlap <= most + 1e-12) continue;
      best = a;
      most = overlap;
    }
    given[best] = true;
    matches[best] = box;
  }
  return matches;
}

TEST(SsdMatching, PassesOverNoAnchorThatMatters) {
  const std::vector<Box> anchors = published_anchors(Numbers(6, 0));
  std::mt19937 random(1);
  const auto place = [&] { return std::uniform_real_distribution<double>(0, 300)(random); };
  const auto side = [&] { return std::pow(300, place() / 300); };
  for (int trial = 0; trial < 30; ++trial) {
    std::vector<Box> boxes;
    for (int i = 0; i <= trial % 8; ++i)
      boxes.push_back(Box::centered(place(), place(), side(), side()));
    boxes.push_back(boxes.front());
    const double threshold = 0.25 * (trial % 4);
    EXPECT_TRUE(ssd::match(anchors, boxes, threshold) == match_all_pairs(anchors, boxes, threshold))
        << trial;
  }
}

TEST(SsdCoding, IsYFirstWithThePublishedVariances) {
  const Box anchor = Box::centered(50, 100, 20, 40);
  const Box box = Box::centered(53, 98, 40, 10);
  const ssd::Offsets offsets = ssd::encode(box, anchor);
  EXPECT_THAT(offsets, Near({-0.5, 1.5, std::log(0.25) / 0.2, std::log(2) / 0.2}));
}

/// One row of three cells on a 60x20 input. Each has squares of side 10 and sqrt(200).
class SsdCodec : public HostTest {
 protected:
  Codec codec(const std::string& options = "") {
    return {session, yaml("{use: ssd_anchors, scales: [0.5], " + options + "}"),
            yaml("{classes: [a, b], input_size: [20, 60], anchor_grids: [{height: 1, width: 3, "
                 "anchors: 2}]}")};
  }

  void set_score(int64_t anchor, int64_t channel, double score) const {
    field(outputs, "class_logits")[anchor][channel].fill_(std::log(score / (1 - score)));
  }
  Record decode(const std::string& options = "") {
    return codec(options).decode(boxes_sample(60, 20, {}, {}), outputs);
  }

  Record outputs{{{"box_offsets", at::zeros({6, 4})}, {"class_logits", at::full({6, 3}, -10.0)}},
                 {}};
};

TEST_F(SsdCodec, TargetsShiftLabelsPastTheBackgroundAndLeaveOutCrowds) {
  Record sample = boxes_sample(60, 20, {26, 5, 36, 15, 5, 5, 15, 15}, {1, 0});
  sample.set({"crowd", tensor({0, 1}, {2}, at::kBool)});
  const Record encoded = codec().encode(sample, {});
  EXPECT_THAT(numbers(encoded, "anchor_labels"), Near({0, 0, 2, 0, 0, 0}));
  Numbers offsets(24, 0);
  offsets[2 * 4 + 1] = 1;
  EXPECT_THAT(numbers(encoded, "anchor_offsets"), Near(offsets));
  EXPECT_THAT(numbers(codec().encode(boxes_sample(60, 20, {}, {}), {}), "anchor_labels"),
              Near(Numbers(6, 0)));
}

TEST_F(SsdCodec, DecodingIsYFirstWithThePublishedVariances) {
  set_score(2, 1, 0.9);  // The square of side 10 around (30, 10).
  field(outputs, "box_offsets")[2] =
      tensor({-0.5, 1.5, std::log(0.25) / 0.2, std::log(2) / 0.2}, {4});
  EXPECT_THAT(numbers(decode(), "boxes"), Near({21.5, 8.25, 41.5, 10.75}));
}

TEST_F(SsdCodec, DecodingThresholdsClipsAndIgnoresTheBackground) {
  EXPECT_THAT(numbers(decode(), "boxes"), IsEmpty());
  set_score(0, 0, 0.99);
  set_score(2, 1, 0.009);
  set_score(4, 2, 0.011);
  field(outputs, "box_offsets")[4][1].fill_(8);
  const Record found = decode();
  EXPECT_THAT(numbers(found, "boxes"), Near({53, 5, 60, 15}));
  EXPECT_THAT(numbers(found, "labels"), Near({1}));
  EXPECT_THAT(numbers(found, "scores"), Near({0.011}));
}

TEST_F(SsdCodec, SuppressionIsPerClassWithPlainOverlapAndACapPerImage) {
  // The two anchors of a cell overlap by 0.5, or by 0.528 with a pixel added to their sides.
  set_score(0, 1, 0.9);
  set_score(1, 1, 0.8);
  set_score(1, 2, 0.7);
  EXPECT_THAT(numbers(decode("nms_iou: 0.49"), "scores"), Near({0.9, 0.7}));
  EXPECT_THAT(numbers(decode("nms_iou: 0.51"), "scores"), Near({0.9, 0.8, 0.7}));
  EXPECT_THAT(numbers(decode("nms_iou: 0.51, compat_nms: true"), "scores"), Near({0.9, 0.7}));
  EXPECT_THAT(numbers(decode("max_detections: 1"), "scores"), Near({0.9}));
  EXPECT_THAT(numbers(decode("max_detections: 1, compat_nms: true"), "scores"), Near({0.9, 0.7}));
  EXPECT_THAT(numbers(decode("max_detections: 1, classes: [b]"), "scores"), Near({0.7}));
}

TEST_F(SsdCodec, MistakesAreNamed) {
  EXPECT_THAT(refusal([&] { codec("classes: [c]"); }), HasSubstr("no class 'c'; it has: a, b"));
  EXPECT_THAT(refusal([&] { codec("steps: [1, 2]"); }), HasSubstr("steps needs 1 values"));
  EXPECT_THAT(refusal([&] { codec().encode(boxes_sample(50, 20, {}, {}), {}); }),
              HasSubstr("resize"));
  EXPECT_THAT(refusal([&] { codec().encode(boxes_sample(60, 20, {0, 0, 5, 5}, {2}), {}); }),
              HasSubstr("label 2"));
}

}  // namespace
}  // namespace toolkit::test
