#include "support/command_test.hpp"

namespace toolkit::test {
namespace {

class Detection : public CommandTest {
 protected:
  /// Four labelled images and one without objects, as text annotations in the folder "data".
  void write_dataset() const {
    int width = 100;  // So that none is a duplicate.
    for (const char* name : {"a", "b", "c", "d", "empty"})
      scratch.write_image(fmt::format("data/{}.png", name), width++);
    scratch.write("data/classes.txt", "cat\ndog\n");
    scratch.write("data/train.txt", "a.png 10,10,60,70,1\nb.png 40,5,95,50,2\nempty.png\n");
    scratch.write("data/val.txt", "c.png 10,10,60,70,1 40,5,95,50,2\nd.png\n");
  }
  static Strings on(const std::string& data, const std::string& flags) {
    return split(
               "--plugin ssd_resnet34 --no-plan --out run --backbone none --set input_size=32 "
               "--lr 0.005 " +
                   flags,
               ' ') +
           Strings{"--data", data};
  }
  Json predict(const std::string& flags) const {
    succeed("predict", split("--out found " + flags, ' '));
    return Json::parse(read("found/predictions.json"));
  }
};

TEST_F(Detection, SsdLearnsTheSyntheticShapes) {
  scratch.write("fit.yaml", R"(
    {plugin: ssd_resnet34, input_size: 32, dataset: {train: 16, size: 64}, data: {val_split: train},
     transforms: {crop: off, color: off, flip: off}, train: {epochs: 45, batch_size: 4},
     eval: {every: 0}, checkpoint: {every: 0}})");
  const Outcome outcome = succeed("train", {"--config", "fit.yaml", "--out", "run", "--json"});
  EXPECT_THAT(outcome.err, HasSubstr("built-in synthetic dataset"));
  EXPECT_GT(outcome.json()["metrics"]["AP50"], 0.8);

  // The files that evaluation writes give the same scores through the other way in.
  const Json direct = succeed("eval", {"--checkpoint", "run/best.safetensors", "--out", "scored",
                                       "--overlay", "--json"})
                          .json();
  const Json files = succeed("eval", split("--metric coco_bbox --truth scored/truth.json "
                                           "--predictions scored/predictions.json --json",
                                           ' '))
                         .json();
  EXPECT_EQ(direct["metrics"]["AP"], outcome.json()["metrics"]["AP"]);
  EXPECT_NEAR(files["metrics"]["AP"], direct["metrics"]["AP"], 1e-4);
  EXPECT_EQ(listing("scored/overlays").size(), 16);
}

TEST_F(Detection, ImagesWithoutObjectsAndBatchesOfOneTrainAndAreScored) {
  write_dataset();
  succeed("train", on("data", "--epochs 1 --batch-size 1"));
  EXPECT_EQ(events("run", "step").back()["step"], 3);
  EXPECT_EQ(events("run", "eval").back()["samples"], 2);
}

TEST_F(Detection, PredictionTakesFilesAndFoldersAndFilters) {
  write_dataset();
  succeed("train", on("data", "--epochs 1"));
  fs::remove_all(scratch / "data");  // A checkpoint alone is enough.
  for (const char* name : {"one.png", "photos/x.png", "photos/deep/x.PNG", "photos/.hidden.png"})
    scratch.write_image(name, 200, 50);
  scratch.write("photos/notes.txt", "");

  const Json all = predict(
      "--checkpoint run/best.safetensors one.png photos --overlay --score-threshold 0 "
      "--set codec.max_detections=100");
  std::map<std::string, int> counts;
  double right = 0;
  std::vector<double> scores;
  for (const Json& box : all) {
    ++counts[box["file_name"]];
    right = std::max(right, box["bbox"][0].get<double>() + box["bbox"][2].get<double>());
    EXPECT_LE(box["bbox"][1].get<double>() + box["bbox"][3].get<double>(), 50.01);
    scores.push_back(box["score"]);
  }
  EXPECT_EQ(counts,
            (std::map<std::string, int>{{"one.png", 100}, {"x.png", 100}, {"deep/x.PNG", 100}}));
  EXPECT_NEAR(right, 200, 0.01);
  EXPECT_THAT(listing("found/overlays"), ElementsAre("deep", "one.jpg", "x.jpg"));

  const Json best = predict(
      fmt::format("--checkpoint run one.png --score-threshold {}", (scores[9] + scores[10]) / 2));
  EXPECT_EQ(best.size(), 10);
  const Json dogs = predict(
      "--plugin ssd_resnet34 --weights run/last.safetensors one.png --score-threshold 0 --classes "
      "dog");
  ASSERT_FALSE(dogs.empty());
  for (const Json& box : dogs) EXPECT_EQ(box["category_name"], "dog");
  EXPECT_THAT(error_of("predict", split("--checkpoint run one.png --out found --classes cow", ' ')),
              HasSubstr("it has: cat, dog"));

  scratch.write("photos/bad.png", "no image");
  fs::create_symlink("nowhere", scratch / "photos/link.png");
  fs::create_symlink("loop.png", scratch / "photos/loop.png");
  scratch.write_image("photos/" + std::string(251, 'y') + ".png");
  fs::create_directory(scratch / "void");
  const Outcome partly =
      run("predict", split("--checkpoint run gone.png photos void --out partly --overlay", ' '));
  EXPECT_EQ(partly.status, 2);
  EXPECT_THAT(partly.err,
              AllOf(HasSubstr("gone.png: "), HasSubstr("bad.png: "), HasSubstr("link.png: "),
                    HasSubstr("loop.png: "), HasSubstr("void: ")));
  EXPECT_TRUE(exists("partly/predictions.json"));
  EXPECT_THAT(listing("partly/overlays"),
              ElementsAre("deep", "x.jpg", std::string(230, 'y') + ".jpg"));
}

TEST_F(Detection, ACheckpointKeepsItsClassesAndItsDatasetsOptions) {
  write_dataset();
  scratch.write("data/classes.txt", "ant\ncat\ndog\n");
  succeed("train", on("data", "--epochs 1 --set dataset.first_label=0"));
  succeed("eval", split("--checkpoint run --data data/val.txt --out scored", ' '));
  EXPECT_EQ(Json::parse(read("scored/truth.json"))["annotations"][0]["category_id"], 2);
  EXPECT_THAT(error_of("eval", split("--checkpoint run --set data.classes=dog,cat,ant", ' ')),
              HasSubstr("cannot change"));

  const size_t count = predict("--checkpoint run data/a.png --set codec.score_threshold=0").size();
  EXPECT_GT(count, 100);
  error_of("predict", split("--checkpoint run data/val.txt --out found", ' '));
  EXPECT_EQ(Json::parse(read("found/predictions.json")).size(), count);
}

TEST_F(Detection, FaultyDataStopsTheRunUnlessItIsToBeSkipped) {
  write_dataset();
  scratch.write("data/val.txt", "c.png 60,10,10,70,1\nd.png\n");
  scratch.write("data/b.png", "no image");
  EXPECT_THAT(error_of("train", on("data", "--epochs 1")),
              ::testing::ContainsRegex("val.txt:1: the box .* --skip-bad"));
  EXPECT_FALSE(exists("run"));

  const Outcome check = run("data", {"check", "data", "--json"});
  EXPECT_EQ(check.status, 2);
  EXPECT_EQ(check.json()["format"], "text_boxes");
  EXPECT_EQ(std::ranges::count(check.json()["problems"], "error",
                               [](const Json& problem) { return problem["severity"]; }),
            2);

  const Outcome skipped = succeed("train", on("data", "--epochs 1 --skip-bad"));
  EXPECT_THAT(skipped.err, AllOf(HasSubstr("val.txt:1"), HasSubstr("b.png: it is not an image")));
  EXPECT_EQ(events("run", "step").back()["samples"], 3);
}

TEST_F(Detection, AChangedDatasetIsNotResumedButAMovedOneIs) {
  write_dataset();
  succeed("train", on("data", "--epochs 2 --max-steps 1"));
  fs::rename(scratch / "data", scratch / "moved");
  succeed("train", {"--resume", "run", "--data", "moved"});
  scratch.write("moved/train.txt", "a.png 10,10,60,70,1\nb.png\n");
  EXPECT_THAT(error_of("train", {"--resume", "run"}), HasSubstr("samples or classes have changed"));
}

TEST_F(Detection, PreviewDrawsSamplesAsTheyAreOrAsTheNetworkSeesThem) {
  write_dataset();
  succeed("data", {"preview", "data"});
  EXPECT_THAT(listing("preview/overlays"), ElementsAre("a.jpg", "b.jpg", "empty.jpg"));
  succeed("data",
          split("preview data --plugin ssd_resnet34 --split val --count 1 --out seen", ' '));
  EXPECT_THAT(listing("seen/overlays"), ElementsAre(::testing::AnyOf("c.jpg", "d.jpg")));
}

TEST_F(Detection, BccdIsReadWholeAndTrainsWithItsRecipe) {
  SKIP_WITHOUT_REAL_DATA();
  const Json report = succeed("data", {"check", real_data("bccd"), "--json"}).json();
  EXPECT_THAT(report["classes"].get<Strings>(), ElementsAre("Platelets", "RBC", "WBC"));
  EXPECT_EQ(report["splits"]["train"]["samples"], 174);
  EXPECT_EQ(report["splits"]["trainval"]["objects"].get<int>() +
                report["splits"]["test"]["objects"].get<int>(),
            3466 + 314 + 298);
  // Two of its boxes are a single pixel.
  EXPECT_THAT(to_text(report["problems"]), Not(HasSubstr("has no area")));

  succeed("train", on(real_data("bccd"), "--max-steps 2") +
                       Strings{"--config", TOOLKIT_SOURCE_FOLDER "/data/recipes/bccd.yaml"});
  EXPECT_EQ(succeed("eval", {"--checkpoint", "run", "--data", real_data("bccd"), "--split", "test",
                             "--json"})
                .json()["samples"],
            61);
}

TEST_F(Detection, CocoTrainsAndEveryImageIsScored) {
  SKIP_WITHOUT_REAL_DATA();
  const Json report = succeed("data", {"check", real_data("coco"), "--json"}).json();
  EXPECT_EQ(
      report["splits"],
      Json::parse(
          R"({"train": {"samples": 105, "objects": 991}, "val": {"samples": 127, "objects": 973}})"));
  EXPECT_THAT(succeed("train", on(real_data("coco"), "--batch-size 4 --max-steps 2")).err,
              HasSubstr("12,703,542 parameters"));
  EXPECT_EQ(events("run", "eval").back()["samples"], 127);
}

}  // namespace
}  // namespace toolkit::test
