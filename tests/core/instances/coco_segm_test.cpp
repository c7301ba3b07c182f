// Masks in COCO's files, against the figures that tests/parity/coco_masks.py writes.
#include "host/infer/outputs.hpp"
#include "host/report/scores.hpp"
#include "support/dataset_test.hpp"
#include "support/object_masks.hpp"

namespace toolkit::test {
namespace {

class CocoSegm : public Datasets {
 protected:
  static Numbers figures_of(const Json& results) {
    Numbers figures;
    for (const std::string& name :
         split("AP AP50 AP75 APs APm APl AR1 AR10 AR100 ARs ARm ARl", ' '))
      figures.push_back(results.at(name));
    return figures;
  }

  Numbers score(const Json& truth, const Json& results) const {
    return figures_of(metric.score_files(scratch.write("truth.json", truth.dump()),
                                         scratch.write("found.json", results.dump())));
  }

  void open_truth(const Json& truth, const std::string& name = "data") {
    for (const Json& image : truth["images"])
      scratch.write_image(name + "/" + to_display(image["file_name"]), 200, 160);
    open("{}", scratch.write(name + "/all.json", truth.dump()));
  }

  Json golden = Json::parse(read_text(TOOLKIT_SOURCE_FOLDER "/tests/parity/coco_masks.json"));
  Metric metric{session, {{"use", "coco_segm"}}, yaml("classes: [a, b]")};
};

TEST_F(CocoSegm, GivesTheFiguresOfPycocotoolsForItsExample) {
  SKIP_WITHOUT_REAL_DATA();
  EXPECT_THAT(figures_of(metric.score_files(
                  real_data("coco/eval/instances_val2014_100.json"),
                  real_data("coco/eval/instances_val2014_fakesegm100_results.json"))),
              Near({.319545, .562288, .298927, .387374, .310183, .326934, .268230, .415449, .416839,
                    .469450, .376759, .381472},
                   1e-6));
}

TEST_F(CocoSegm, AResultsSizeIsThatOfItsBoxIfItHasOne) {
  EXPECT_THAT(score(golden["truth"], golden["results"]), Near(golden["figures"], 1e-12));
  for (Json& result : golden["results"]) result.erase("bbox");
  EXPECT_THAT(score(golden["truth"], golden["results"]),
              Near(golden["figures_without_boxes"], 1e-12));
}

TEST_F(CocoSegm, PolygonsCoverThePixelsThatPycocotoolsGivesAndAreWrittenAsItWould) {
  open_truth(golden["truth"]);
  Outputs outputs(session, {{{"use", "coco_results"}}}, dataset->description(), scratch / "out");
  for (int64_t i = 0; i < dataset->size("train"); ++i) outputs.write(get(i), get(i));
  outputs.finish();
  Strings counts;
  for (const Json& result : Json::parse(read_text(scratch / "out/predictions.json"))) {
    EXPECT_EQ(result["segmentation"]["size"], Json({160, 200}));
    counts.push_back(result["segmentation"]["counts"]);
  }
  EXPECT_EQ(counts, golden["counts"].get<Strings>());
  const Json written = Json::parse(read_text(scratch / "out/truth.json"));
  EXPECT_THAT(score(written, golden["results"]), Near(golden["figures"], 1e-12));
}

TEST_F(CocoSegm, SamplesScoreAsTheirFilesDo) {
  Json found = golden["truth"];
  found["annotations"] = golden["results"];
  open_truth(found, "found");
  const std::unique_ptr<Dataset> results = std::move(dataset);
  open_truth(golden["truth"]);
  std::vector<Record> tallies;
  for (int64_t i = 0; i < dataset->size("train"); ++i) {
    Numbers scores;
    for (const Json& result : golden["results"]) {
      if (result["image_id"] == i) scores.push_back(result["score"]);
    }
    Record prediction = results->get("train", i);
    prediction.set({"scores", tensor(scores, {std::ssize(scores)})});
    tallies.push_back(metric.tally(get(i), prediction));
  }
  const Json summary = metric.summarize(tallies);
  EXPECT_THAT(figures_of(summary), Near(golden["figures"], 1e-12));

  Json alone;
  add_results(alone, summary);
  EXPECT_EQ(alone["metrics"]["AP"], summary["AP"]);
  Json beside;
  add_results(beside, summary, 2);
  add_results(beside, yaml("{AP: 7, per_class: {a: {AP: 8}}}"), 2);
  EXPECT_EQ(beside["metrics"]["segm_AP"], summary["AP"]);
  EXPECT_EQ(beside["metrics"]["AP"], 7);
  EXPECT_EQ(beside["per_class"]["a"]["segm_AP"], summary["per_class"]["a"]["AP"]);
  EXPECT_EQ(beside["per_class"]["a"]["AP"], 8);
}

TEST_F(CocoSegm, AnObjectWithoutAnOutlineIsNeitherMissedNorFound) {
  const at::Tensor planes = at::zeros({2, 20, 40}, at::kBool);
  planes[0].copy_(disc(20, 40, 10, 10, 8));
  planes[1].copy_(disc(20, 40, 30, 10, 8));
  Record prediction = masks_sample(planes);
  prediction.set({"scores", tensor({0.5, 0.9}, {2})});
  Record truth = masks_sample(planes);
  truth.set(masks_field(planes.slice(0, 0, 1)));
  EXPECT_EQ(metric.summarize({metric.tally(truth, prediction)})["AP"], 1);
}

TEST_F(CocoSegm, FaultyFilesAreRefusedWithThePlace) {
  const auto with = [&](const Json& segmentation) {
    Json results = golden["results"];
    results[1]["segmentation"] = segmentation;
    return refusal([&] { score(golden["truth"], results); });
  };
  const Json sound = golden["results"][1]["segmentation"];
  EXPECT_THAT(with({{"size", {200, 160}}, {"counts", sound["counts"]}}),
              AllOf(HasSubstr("found.json: [1] of image"), HasSubstr("height, then width")));
  for (const Json& counts :
       {Json({5, 5}), Json({32000, 1}), Json({-1, 32001}), Json("oooooooooooooooo0"), Json("0 é")})
    EXPECT_THAT(with({{"size", {160, 200}}, {"counts", counts}}), HasSubstr("not the run lengths"))
        << counts;
  EXPECT_THAT(with({{"counts", {32000}}}), HasSubstr("need a 'size'"));
  EXPECT_THAT(with(Json::parse("[[1, 2, 3, 4, 5, 6, 7]]")), HasSubstr("has 7 numbers"));
  for (Json& result : golden["results"]) result.erase("segmentation");
  EXPECT_THAT(refusal([&] { score(golden["truth"], golden["results"]); }),
              HasSubstr("score boxes with coco_bbox"));
}

}  // namespace
}  // namespace toolkit::test
