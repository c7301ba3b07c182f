// Files of results are matched with the truth by names, and by ids only where they have none.
#include "support/host_test.hpp"
#include "support/label_cases.hpp"

namespace toolkit::test {
namespace {

class ResultNames : public HostTest {
 protected:
  Json score(const std::string& metric, const Json& truth, const Json& results) {
    return Metric(session, yaml(metric), Json::object())
        .score_files(scratch.write("truth.json", to_text(truth)),
                     scratch.write("results.json", to_text(results)));
  }

  /// Image i, counted from 1, has a cat that begins at x = 20 i.
  static Json cats_in(const Strings& files) {
    Json truth = yaml("categories: [{id: 1, name: cat}]");
    for (size_t id = 1; id <= files.size(); ++id) {
      truth["images"].push_back({{"id", id}, {"file_name", files[id - 1]}});
      truth["annotations"].push_back(
          {{"image_id", id}, {"category_id", 1}, {"bbox", {20 * id, 0, 9, 9}}});
    }
    return truth;
  }
  /// Those cats, all with the id of the first image.
  static Json found_in(const Strings& files, const std::string& key = "file_name") {
    Json results = cats_in(files)["annotations"];
    for (size_t i = 0; i < files.size(); ++i) {
      results[i].update({{"image_id", 1}, {"score", 1}});
      results[i][key] = files[i];
    }
    return results;
  }
  Json score_boxes(const Strings& truth, const Json& results) {
    return score("use: coco_bbox", cats_in(truth), results)["AP"];
  }
};

TEST_F(ResultNames, NamesOutrankTheIdsOfImagesAndCategories) {
  for (const std::string name : {"result_ids", "result_categories"}) {
    for (const auto& [metric, figure] : {std::pair{"coco_bbox", "AP"}, {"voc_map", "mAP"}}) {
      const Json results = Metric(session, {{"use", metric}}, Json::object())
                               .score_files(label_case(name + "/truth.json"),
                                            label_case(name + "/predictions.json"));
      EXPECT_EQ(results[figure], 1) << name << " " << metric;
    }
  }
  EXPECT_THAT(messages, IsEmpty());
}

TEST_F(ResultNames, PathsMatchByTheirEnds) {
  EXPECT_EQ(
      score_boxes({"a.jpg", "sub/a.jpg", "C:\\up\\B.JPG", "e\u0301.jpg", "c.jpg"},
                  found_in({"val/a.jpg", "val/sub/a.jpg", "images/b.jpg", "\u00E9.jpg", "c.png"})),
      1);
  EXPECT_EQ(score_boxes({"a.jpg", "b.jpg"}, found_in({"a.jpg", "b"}, "image_id")), 1);
}

TEST_F(ResultNames, AnAnnotationFileIsMatchedByItsOwnLists) {
  Json other = cats_in({"a.jpg", "b.jpg"});
  other["categories"][0]["id"] = 7;
  for (const int i : {0, 1}) {
    other["images"][i]["id"] = 2 - i;
    other["annotations"][i].update({{"image_id", 2 - i}, {"category_id", 7}});
  }
  EXPECT_EQ(score_boxes({"a.jpg", "b.jpg"}, other), 1);
}

TEST_F(ResultNames, WhatCannotBeMatchedIsRefusedThoughItsIdExists) {
  EXPECT_THAT(refusal([&] { score_boxes({"a.jpg"}, found_in({"z.jpg"})); }),
              HasSubstr("results.json: [0] of image 1: the truth has no image called 'z.jpg'"));
  EXPECT_THAT(refusal([&] { score_boxes({"x/a.jpg", "y/a.jpg"}, found_in({"a.jpg"})); }),
              HasSubstr("could be the truth's x/a.jpg or y/a.jpg"));
  EXPECT_THAT(refusal([&] { score_boxes({"a.jpg"}, found_in({"x/a.jpg", "y/a.jpg"})); }),
              HasSubstr("both 'x/a.jpg' and 'y/a.jpg'"));
  Json results = found_in({"a.jpg", "b.jpg"});
  results[0]["category_name"] = "dog";
  EXPECT_THAT(refusal([&] { score_boxes({"a.jpg", "b.jpg"}, results); }),
              HasSubstr("1 is 'dog' here and 'cat' there"));
  results[1]["category_name"] = "Cat";
  EXPECT_NEAR(score_boxes({"a.jpg", "b.jpg"}, results), 51.0 / 101, 1e-9);
  EXPECT_THAT(messages, ElementsAre(HasSubstr("are not scored: 'dog'")));
}

TEST_F(ResultNames, PosesAreMatchedByTheNamesOfImagesAndJoints) {
  const std::string metric =
      "{use: coco_keypoints, skeleton: " +
      scratch.write("fish.yaml", "{names: [head, tail], sigmas: [0.05, 0.05]}") + "}";
  const Json truth = yaml(R"(
images: [{id: 1, file_name: b.jpg}, {id: 2, file_name: a.jpg}]
categories: [{id: 1, name: boat, keypoints: [bow, stern]}, {id: 2, name: fish, keypoints: [tail, head]}]
annotations:
  - {image_id: 1, category_id: 1, bbox: [0, 0, 50, 50], keypoints: [1, 1, 2, 9, 9, 2]}
  - {image_id: 1, category_id: 2, bbox: [0, 0, 50, 50], keypoints: [40, 5, 2, 5, 5, 2]}
  - {image_id: 2, category_id: 2, bbox: [0, 0, 50, 50], keypoints: [5, 40, 2, 40, 40, 2]})");
  const Json results = yaml(R"(
- {image_id: 1, file_name: val/a.jpg, category_id: 1, score: 1, keypoints: [40, 40, 1, 5, 40, 1], keypoint_names: [head, tail]}
- {image_id: b.jpg, category_id: 1, score: 1, keypoints: [5, 5, 1, 40, 5, 1]})");
  EXPECT_EQ(score(metric, truth, results)["AP"], 1);
  EXPECT_THAT(messages, ElementsAre(HasSubstr("the poses of boat")));
  EXPECT_EQ(score(metric, truth, truth)["AP"], 1);
}

}  // namespace
}  // namespace toolkit::test
