#include "support/host_test.hpp"

namespace toolkit::test {
namespace {

class CocoBbox : public HostTest {
 protected:
  static Record found(const Numbers& corners, const Numbers& scores) {
    Record record = boxes_sample(1, 1, corners, Numbers(scores.size(), 0));
    record.set({"scores", tensor(scores, {std::ssize(scores)})});
    return record;
  }
  void add(const Record& truth, const Record& prediction) {
    tallies.push_back(metric.tally(truth, prediction));
  }
  double score(const std::string& figure) const { return metric.summarize(tallies).at(figure); }

  Json score_text(const std::string& predictions) const {
    const std::string truth = R"({"images": [{"id": 1}], "categories": [{"id": 5, "name": "a"}],
        "annotations": [{"image_id": 1, "category_id": 5, "bbox": [0, 0, 10, 10]}]})";
    return metric.score_files(
        scratch.write("truth.json", truth),
        scratch.write("found.json", predictions.empty() ? truth : predictions));
  }

  Metric metric{session, {{"use", "coco_bbox"}}, yaml("classes: [a, b]")};
  std::vector<Record> tallies;
  Record one_box = boxes_sample(1, 1, {0, 0, 10, 10}, {0});
};

TEST_F(CocoBbox, GivesTheFiguresOfPycocotools) {
  SKIP_WITHOUT_REAL_DATA();
  const Json results =
      metric.score_files(real_data("coco/eval/instances_val2014_100.json"),
                         real_data("coco/eval/instances_val2014_fakebbox100_results.json"));
  const Json expected = yaml(
      "{AP: 0.504581, AP50: 0.696973, AP75: 0.572982, APs: 0.585626, APm: 0.519400, APl: 0.501398,"
      " AR1: 0.386813, AR10: 0.593680, AR100: 0.595353, ARs: 0.639811, ARm: 0.566421, ARl: "
      "0.564291}");
  for (const auto& [figure, value] : expected.items())
    EXPECT_NEAR(results.at(figure), value, 1e-6) << figure;
}

TEST_F(CocoBbox, NoDetectionsScoreZeroAndSizesWithoutTruthMinusOne) {
  add(one_box, found({}, {}));
  EXPECT_EQ(score("AP"), 0);
  EXPECT_EQ(score("AR100"), 0);
  EXPECT_EQ(score("APl"), -1);
  EXPECT_EQ(score_text("[]")["AP"], 0);
}

TEST_F(CocoBbox, AnOverlapCountsAtTheThresholdsThatItReaches) {
  add(one_box, found({0, 0, 10, 7.2}, {0.9}));
  EXPECT_DOUBLE_EQ(score("AP"), 0.5);
  EXPECT_EQ(score("AP50"), 1);
  EXPECT_EQ(score("AP75"), 0);
}

TEST_F(CocoBbox, PrecisionIsInterpolatedAtAHundredAndOneRecalls) {
  // A hit, a duplicate and a hit: precision 1 up to recall 0.5, and 2/3 from there.
  add(boxes_sample(1, 1, {0, 0, 10, 10, 20, 20, 30, 30}, {0, 0}),
      found({0, 0, 10, 10, 0, 0, 10, 10, 20, 20, 30, 30}, {0.9, 0.8, 0.7}));
  EXPECT_NEAR(score("AP"), (51 + 50 * 2.0 / 3) / 101, 1e-12);
  EXPECT_EQ(score("AR1"), 0.5);
}

TEST_F(CocoBbox, TheReviewHasCurvesTheBestThresholdAndWhatWasTakenForWhat) {
  // Of three a's, one is found, one is taken for a b and one is found only faintly. The b is found.
  const Numbers boxes{0, 0, 10, 10, 20, 0, 30, 10, 40, 0, 50, 10, 60, 0, 70, 10};
  Record prediction = found({0,  0,  10, 10, 20, 0,  30, 10, 60, 0,  70, 10, 0,  50, 9,  59,
                             20, 50, 29, 59, 40, 50, 49, 59, 60, 50, 69, 59, 40, 0,  50, 10},
                            {0.9, 0.8, 0.705, 0.305, 0.3, 0.3, 0.3, 0.1});
  prediction.set({"labels", tensor({0, 1, 1, 0, 0, 0, 0, 0}, {8}, at::kLong)});
  add(boxes_sample(1, 1, boxes, {0, 0, 0, 1}), prediction);
  const Json review = metric.review(tallies);

  // From 0.31 to 0.70 there are two hits in three detections: F1 = 2 * 2 / (3 + 4).
  EXPECT_EQ(review["notes"][0],
            "Suggested: --score-threshold 0.51, which gives the best F1 on these samples, 0.57, "
            "with a precision of 0.67 and a recall of 0.5.");
  EXPECT_EQ(review["tables"][0]["rows"],
            yaml("[[a, 1, 1, 1], [b, 0, 1, 0], [(nothing), 0, 0, 0]]"));
  EXPECT_EQ(review["score_threshold"], 0.51);
  EXPECT_EQ(review["tables"][1]["rows"][0], (Json{"a", 3, 1, 1.0, 1.0 / 3}));
  EXPECT_EQ(review["tables"][1]["rows"][1], (Json{"b", 1, 2, 0.5, 1.0}));
  for (const char* name : {"a", "b"}) {
    double area = 0;
    for (const Json& point : review["charts"][0]["lines"][name])
      area += point[1].get<double>() / 101;
    EXPECT_NEAR(area, metric.summarize(tallies)["per_class"][name]["AP50"], 1e-12);
  }
}

TEST_F(CocoBbox, TheReviewFindsEachKindOfPlantedLabelFaultAndNoOther) {
  const Record b = boxes_sample(1, 1, {0, 0, 10, 10}, {1});
  Record found_b = found({0, 0, 10, 10}, {0.8});
  found_b.set({"labels", tensor({1}, {1}, at::kLong)});
  for (int i = 0; i < 8; ++i) {
    add(one_box, found({0, 0, 10, 10, 0, 0, 10, 9}, {0.8, 0.1}));
    add(b, found_b);
  }
  EXPECT_THAT(metric.review(tallies)["doubts"], ::testing::IsEmpty());

  add(one_box, found({0, 0, 10, 10, 30, 30, 40, 40}, {0.8, 0.9}));
  add(b, found({0, 0, 10, 10}, {0.9}));
  add(one_box, found({5, 0, 15, 10}, {0.9}));
  add(one_box, found({}, {}));
  const Json doubts = metric.review(tallies)["doubts"];
  EXPECT_THAT(
      doubts.get<std::vector<Json>>(),
      ::testing::UnorderedElementsAre(
          yaml("{sample: 16, text: 'Found as a, but not labelled', box: [30, 30, 40, 40]}"),
          yaml("{sample: 17, text: 'Labelled b, but found as a', box: [0, 0, 10, 10]}"),
          yaml("{sample: 18, text: 'The box of this a may be misplaced', box: [5, 0, 15, 10]}"),
          yaml(
              "{sample: 19, text: 'Labelled a, but nothing is found here', box: [0, 0, 10, 10]}")));
}

TEST_F(CocoBbox, ASampleWithoutObjectsHasNoScoreOfItsOwn) {
  add(one_box, found({0, 0, 10, 7.2}, {0.9}));
  add(boxes_sample(1, 1, {}, {}), found({0, 0, 10, 10}, {0.9}));
  EXPECT_EQ(metric.score_sample(tallies[0]),
            yaml("{AP: 0.5, AP50: 1, AR100: 0.5, objects: 1, detections: 1}"));
  EXPECT_TRUE(metric.score_sample(tallies[1])["AP"].is_null());
  EXPECT_EQ(metric.review(tallies)["tables"][0]["rows"][2], yaml("[(nothing), 1, 0, 0]"));
}

TEST_F(CocoBbox, ADetectionOnAnImageWithoutObjectsCountsAgainstIt) {
  add(one_box, found({0, 0, 10, 10}, {0.5}));
  add(boxes_sample(1, 1, {}, {}), found({0, 0, 10, 10}, {0.9}));
  EXPECT_DOUBLE_EQ(score("AP"), 0.5);
}

TEST_F(CocoBbox, ACrowdExcusesManyDetectionsAndADifficultObjectOne) {
  Record truth = boxes_sample(1, 1, {0, 0, 10, 10, 50, 50, 90, 90}, {0, 0});
  truth.set({"crowd", tensor({0, 1}, {2}, at::kBool)});
  add(truth, found({50, 50, 60, 60, 70, 70, 80, 80, 0, 0, 10, 10}, {0.9, 0.8, 0.5}));
  EXPECT_EQ(score("AP"), 1);
  tallies.clear();
  truth.fields.back().name = "difficult";
  add(truth, found({50, 50, 90, 90, 50, 50, 90, 90, 0, 0, 10, 10}, {0.9, 0.8, 0.5}));
  EXPECT_DOUBLE_EQ(score("AP"), 0.5);
}

TEST_F(CocoBbox, TheTruthScoresOneAgainstItselfAndMismatchesAreNamed) {
  EXPECT_EQ(score_text("")["AP"], 1);
  EXPECT_THAT(
      refusal([&] {
        score_text(R"([{"image_id": 2, "category_id": 5, "bbox": [0, 0, 1, 1], "score": 1}])");
      }),
      HasSubstr("[0] of image 2: the truth has no image with that id"));
  EXPECT_THAT(
      refusal([&] { score_text(R"([{"image_id": 1, "category_id": 5, "bbox": [0, 0, 1, 1]}])"); }),
      HasSubstr("'score'"));
  score_text(R"([{"image_id": 1, "category_id": 0, "bbox": [0, 0, 10, 10], "score": 1}])");
  EXPECT_THAT(messages, ElementsAre(HasSubstr("1 boxes have a category_id that the truth lacks")));
}

class VocMap : public CocoBbox {
 protected:
  /// From rows of corners, a label, and a value of the field `last`.
  static Record objects(const Json& rows, const std::string& last, at::ScalarType dtype) {
    Numbers corners;
    Numbers labels;
    Numbers values;
    for (const Numbers row : rows) {
      corners.insert(corners.end(), row.begin(), row.begin() + 4);
      labels.push_back(row[4]);
      values.push_back(row[5]);
    }
    Record record = boxes_sample(1, 1, corners, labels);
    record.set({last, tensor(values, {std::ssize(values)}, dtype)});
    return record;
  }
};

TEST_F(VocMap, GivesTheFiguresOfMMDetectionByBothRules) {
  const Json peer = Json::parse(read_text(TOOLKIT_SOURCE_FOLDER "/tests/parity/voc_map.json"));
  ASSERT_EQ(peer["cases"].size(), 3);
  for (const Json& expected : peer["cases"]) {
    const Metric voc(session, overlay({{"use", "voc_map"}}, expected["options"]),
                     yaml("classes: [a, b, c, never]"));
    tallies.clear();
    for (const Json& image : peer["images"]) {
      tallies.push_back(voc.tally(objects(image["truths"], "difficult", at::kBool),
                                  objects(image["found"], "scores", at::kFloat)));
    }
    const Json results = voc.summarize(tallies);
    for (const char* figure : {"mAP", "mAP07"}) {
      Numbers ours{results[figure].get<double>()};
      for (const Json& row : results["per_class"]) ours.push_back(row[figure]);
      EXPECT_THAT(ours, Near(expected[figure], 1e-6)) << figure << expected["options"];
    }
  }
}

TEST_F(VocMap, FilesAreScoredWithCrowdsAsDifficultObjects) {
  const Metric voc(session, {{"use", "voc_map"}}, Json::object());
  const std::string truth = scratch.write("truth.json", R"({"images": [{"id": 1}],
      "categories": [{"id": 5, "name": "a"}], "annotations": [
      {"image_id": 1, "category_id": 5, "bbox": [0, 0, 9, 9]}, {"image_id": 1, "category_id": 5, "bbox": [20, 0, 9, 9]},
      {"image_id": 1, "category_id": 5, "bbox": [40, 0, 9, 9], "iscrowd": 1}]})");
  Json boxes = Json::array();
  EXPECT_EQ(voc.score_files(truth, scratch.write("none.json", "[]"))["mAP"], 0);
  // The difficult object twice, a miss, and one of the two others: precision 1/2 up to recall 1/2.
  for (const int x : {40, 40, 70, 0})
    boxes.push_back(
        {{"image_id", 1}, {"category_id", 5}, {"bbox", {x, 0, 9, 9}}, {"score", 9 - boxes.size()}});
  const Json results = voc.score_files(truth, scratch.write("found.json", to_text(boxes)));
  EXPECT_DOUBLE_EQ(results["mAP"], 0.25);
  EXPECT_DOUBLE_EQ(results["mAP07"], 6 * 0.5 / 11);
}

}  // namespace
}  // namespace toolkit::test
