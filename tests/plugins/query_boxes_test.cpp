#include "support/host_test.hpp"

namespace toolkit::test {
namespace {

class QueryBoxes : public HostTest {
 protected:
  Codec codec(const std::string& options = "") {
    return {session, yaml("{use: query_boxes, " + options + "}"), yaml("{classes: [a, b]}")};
  }
  Record decode(const at::Tensor& logits, const std::string& options = "") {
    return codec(options).decode(sample, {{{"logits", logits}, {"pred_boxes", boxes}}, {}});
  }

  Record sample = boxes_sample(200, 100, {}, {});
  /// The second sticks out to the right and above.
  at::Tensor boxes = tensor({0.5, 0.5, 0.2, 0.4, 0.9, 0.1, 0.4, 0.4, 0.25, 0.75, 0.1, 0.1}, {3, 4});
  const at::Tensor by_sigmoid = tensor({0.7, 0.9, 0.1, 0.8, 0.3, 0.2}, {3, 2}).logit();
};

TEST_F(QueryBoxes, TargetsAreSharesOfTheInputCutToItWithoutCrowds) {
  sample = boxes_sample(200, 100, {20, 10, 60, 90, 0, 0, 9, 9, 150, -20, 250, 50, 210, 0, 220, 9},
                        {1, 1, 0, 0});
  sample.set({"crowd", tensor({0, 1, 0, 0}, {4}, at::kBool)});
  const Record encoded = codec().encode(sample, {});
  EXPECT_THAT(numbers(encoded, "target_boxes"), Near({0.2, 0.5, 0.2, 0.8, 0.875, 0.25, 0.25, 0.5}));
  EXPECT_THAT(numbers(encoded, "target_labels"), Near({1, 0}));
  EXPECT_THAT(field(codec().encode(boxes_sample(9, 9, {}, {}), {}), "target_boxes").sizes(),
              ElementsAre(0, 4));
}

TEST_F(QueryBoxes, SigmoidsGiveTheBestOfAllScoresSoThatAQueryMayComeTwice) {
  const Record found = decode(by_sigmoid);
  EXPECT_THAT(numbers(found, "scores"), Near({0.9, 0.8, 0.7}));
  EXPECT_THAT(numbers(found, "labels"), Near({1, 1, 0}));
  EXPECT_THAT(numbers(found, "boxes"),
              Near({80, 30, 120, 70, 140, 0, 200, 30, 80, 30, 120, 70}, 1e-4));
}

TEST_F(QueryBoxes, SoftmaxGivesEachQueryOneClassEvenIfNoObjectIsLikelier) {
  const at::Tensor logits = tensor({0.5, 0.4, 0.1, 0.1, 0.2, 0.7, 0.05, 0.9, 0.05}, {3, 3}).log();
  const Record found = decode(logits, "scores: softmax");
  EXPECT_THAT(numbers(found, "scores"), Near({0.9, 0.5, 0.2}));
  EXPECT_THAT(numbers(found, "labels"), Near({1, 0, 1}));
  EXPECT_THAT(numbers(decode(logits, "scores: softmax, classes: [b]"), "scores"), Near({0.9, 0.2}));
}

TEST_F(QueryBoxes, OptionsLimitTheScoreTheNumberAndTheClasses) {
  EXPECT_THAT(numbers(decode(by_sigmoid, "score_threshold: 0.75"), "scores"), Near({0.9, 0.8}));
  EXPECT_THAT(numbers(decode(by_sigmoid, "max_detections: 1"), "scores"), Near({0.9}));
  EXPECT_THAT(numbers(decode(by_sigmoid, "classes: [a]"), "scores"), Near({0.7, 0.3, 0.1}));
}

TEST_F(QueryBoxes, BoxesAreCutToWhatALetterboxShowsUnlessTheyAreNotToBeCut) {
  sample.set({"unpadded_size", tensor({50, 200}, {2}, at::kLong)});
  EXPECT_THAT(numbers(decode(by_sigmoid, "max_detections: 2"), "boxes"),
              Near({80, 30, 120, 50, 140, 0, 200, 30}, 1e-4));
  EXPECT_THAT(numbers(decode(by_sigmoid, "max_detections: 2, clip: false"), "boxes"),
              Near({80, 30, 120, 70, 140, -10, 220, 30}, 1e-4));
}

TEST_F(QueryBoxes, ABoxWithANegativeSideIsNoDetection) {
  boxes[0][2].fill_(-0.2);
  for (const char* options : {"clip: true", "clip: false"})
    EXPECT_THAT(numbers(decode(by_sigmoid, options), "scores"), Near({0.8})) << options;
}

TEST_F(QueryBoxes, MistakesAreNamed) {
  EXPECT_THAT(refusal([&] { decode(by_sigmoid, "scores: softmax"); }),
              HasSubstr("2 logits for 2 classes; check codec.scores"));
  EXPECT_THAT(refusal([&] { codec().encode(boxes_sample(60, 20, {0, 0, 5, 5}, {2}), {}); }),
              HasSubstr("label 2"));
}

}  // namespace
}  // namespace toolkit::test
