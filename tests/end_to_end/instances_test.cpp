// Objects' masks through the commands and the library.
#include "support/scaling_test.hpp"
#include "toolkit/embed.hpp"

namespace toolkit::test {
namespace {

class Instances : public ScalingTest {
 protected:
  /// The demo's tiny network, until it begins to outline something.
  void train_tiny() const {
    train(
        "--plugin rfdetr --threads 1 --no-eval --max-steps 80 --set dataset.size=96 --set "
        "dataset.test=6",
        "run");
  }

  /// Of the demo's classes: a triangle in each image, and in the first a box without an outline.
  void write_outlines() const {
    for (int i = 0; i < 3; ++i) {
      scratch.write_image(fmt::format("data/images/val/{}.ppm", i), 96 + i, 70);
      scratch.write(
          fmt::format("data/labels/val/{}.txt", i),
          std::string("2 0.1 0.1 0.9 0.1 0.4 1\n") + (i == 0 ? "1 0.8 0.8 0.2 0.2\n" : ""));
    }
    scratch.write("data/data.yaml", "val: images/val\nnames: [ellipse, rectangle, triangle]\n");
  }
};

TEST_F(Instances, ShardsKeepTheMasksAndTheWrittenFilesScoreAsTheRunDid) {
  train_tiny();
  write_outlines();
  const auto scores = [&](const std::string& flags) {
    return succeed("eval", words(flags + " --json")).json()["metrics"];
  };
  const Json direct = scores("--checkpoint run --data data --out direct --report");
  succeed("data", words("pack data --out packed"));
  EXPECT_EQ(scores("--checkpoint run --data packed --out again"), direct);
  EXPECT_THAT(read("direct/truth.json"), HasSubstr("\"segmentation\""));
  EXPECT_EQ(read("again/truth.json"), read("direct/truth.json"));
  EXPECT_THAT(read("direct/report.html"),
              AllOf(HasSubstr("segm_AP"), HasSubstr("data:image/jpeg")));
  EXPECT_THAT(read("direct/samples.csv"), HasSubstr("segm_AP50"));

  const Json known = scores("--checkpoint run --split test --out known");
  ASSERT_GT(known["segm_AP50"], 0);
  const Json from_files =
      scores("--metric coco_segm --truth known/truth.json --predictions known/predictions.json");
  ASSERT_EQ(from_files.size(), 12);
  for (const auto& [name, value] : from_files.items())
    EXPECT_NEAR(value, known.at("segm_" + name), 1e-9) << name;
}

TEST_F(Instances, ADetectorOfBoxesTrainsOnShardsWithMasksThroughATransformThatKnowsNone) {
  write_outlines();
  succeed("data", words("pack data --out packed"));
  const std::string flags =
      "--no-plan --plugin ssd_resnet34 --backbone none --set input_size=32 --batch-size 2 "
      "--max-steps 1 "
      "--no-eval --threads 1 --set data.train_split=val --set transforms.pad.multiple=1 --data ";
  train(flags + "packed", "packed_run");
  train(flags + "data", "plain_run");
  EXPECT_EQ(losses("packed_run"), losses("plain_run"));
}

TEST_F(Instances, ScoringDrawsByTheThresholdThatWasChosenUnlessAnotherIsGiven) {
  train(small_run("rfdetr") +
            "--max-steps 1 --no-eval --set eval.choose_threshold=true --set "
            "predict.score_threshold=0.001",
        "run");
  const auto drawn = [&](const std::string& out, const std::string& flags) {
    succeed("eval", words(fmt::format("--checkpoint run --overlay --out {} {}", out, flags)));
    return read(out + "/overlays/val-1.jpg");
  };
  const std::string usual = drawn("usual", "");
  EXPECT_TRUE(usual == drawn("low", "--set overlay.score_threshold=0.001"));
  EXPECT_FALSE(usual == drawn("high", "--set overlay.score_threshold=0.5"));
}

TEST_F(Instances, TheLibraryGivesTheRunsOfWhatTheCommandSaves) {
  train_tiny();
  std::string pixels(size_t{3} * 100 * 80, '\x50');
  for (size_t y = 20; y < 60; ++y) {
    for (size_t x = 30; x < 70; ++x) pixels[3 * (100 * y + x) + 1] = '\xF0';
  }
  scratch.write("a.ppm", "P6\n100 80\n255\n" + pixels);
  succeed("predict", words("--checkpoint run a.ppm --score-threshold 0 --save csv --out out"));
  const tk::Network network(
      {.checkpoint = scratch / "run", .settings = {"predict.score_threshold=0"}});
  const tk::Prediction found = network.predict(tk::Input::rgb(pixels.data(), 100, 80));
  std::vector<double> areas(found.values<float>("scores").size());
  const auto runs = found.values<int32_t>("masks");
  ASSERT_THAT(runs, Not(IsEmpty()));
  for (size_t i = 0; i < runs.size(); i += 4) areas.at(runs[i]) += runs[i + 3] - runs[i + 2];
  std::vector<double> saved;
  for (const std::string& line : split(trim(read("out/objects.csv")), '\n')) {
    if (line.starts_with("a.ppm")) saved.push_back(std::stod(split(line, ',').at(7)));
  }
  EXPECT_THAT(areas, Pointwise(DoubleNear(2), saved));
}

}  // namespace
}  // namespace toolkit::test
