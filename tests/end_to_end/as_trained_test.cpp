// A network is predicted with, scored and fine-tuned as it was trained.
#include <regex>

#include "host/base/yaml.hpp"
#include "support/scaling_test.hpp"
#include "support/volume_files.hpp"

namespace toolkit::test {
namespace {

class AsTrained : public ScalingTest {
 protected:
  static constexpr const char* kUNet =
      "--plugin unet_pipe --n_feat 4 --set model.depth=1 --threads 1 ";
  static constexpr const char* kVolumes =
      "--set dataset.size=16 --set dataset.train=2 --set dataset.val=1 ";
  static constexpr const char* kDetector =
      "--plugin ssd_mobilenet_v2 --set input_size=64 --batch-size 2 --threads 1 --set "
      "dataset.size=64 --set dataset.train=4 --set dataset.val=2 ";
  static constexpr const char* kPoses =
      "--plugin hrnet --set model.modules=1,1,1 --set model.channels2=4,4 --set "
      "model.channels3=4,4,4 --set model.channels4=4,4,4,4 --set input_size=32,32 --threads 1 ";

  Json config(const std::string& flags) const {
    return parse_yaml(succeed("train", words(flags + " --print-config")).out, "the output");
  }
  Json stored(const std::string& file, const std::string& part) const {
    return Json::parse(header(file)["__metadata__"]["toolkit." + part].get<std::string>());
  }
  Json scores(const std::string& flags) const {
    return succeed("eval", words("--json --threads 1 --checkpoint " + flags)).json()["metrics"];
  }
  Json boxes(const std::string& flags) const {
    succeed("predict", words("--out found --threads 1 " + flags));
    return Json::parse(read("found/predictions.json"));
  }

  /// Writes the file's tensors without its recipe.
  void strip(const std::string& file, const std::string& bare) const {
    Json entries = header(file);
    entries.erase("__metadata__");
    const std::string text = entries.dump();
    const uint64_t length = text.size();
    scratch.write(bare, std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + text +
                            tensor_bytes(file));
  }
};

TEST_F(AsTrained, ACompiledModulesWeightsAreAllTaken) {
  const std::string folder = TOOLKIT_SOURCE_FOLDER "/tests/cases/compiled_weights";
  EXPECT_THAT(succeed("train",
                      words(std::string(kUNet) + "--max-steps 1 --out out") +
                          Strings{"--data", folder + "/data", "--weights", folder + "/weights.pth"})
                  .err,
              HasSubstr("30 tensors taken, 0 skipped, 0 missing"));
}

TEST_F(AsTrained, ValidationAndScoringSlideTheCropOfThePhaseThatWasReached) {
  train(
      std::string(kUNet) + kVolumes +
          "--set model.norm=instance --crop_size 8 --ep 2 --eval-every 1 --set checkpoint.every=1 "
          "--set phases.large.after=1 --set phases.large.transforms.patches.size=12",
      "run");
  for (const auto& [epoch, window] : {std::pair{1, 8}, {2, 12}}) {
    const std::string file = fmt::format("run/checkpoints/epoch-000{}.safetensors", epoch);
    const double loss = scores(fmt::format("{} --window {}", file, window))["loss"];
    EXPECT_NEAR(scores(file)["loss"], loss, 1e-6);
    EXPECT_NEAR(events("run", "eval").at(epoch - 1)["metrics"]["loss"], loss, 1e-6);
    EXPECT_GT(std::abs(scores(file + " --window 16")["loss"].get<double>() - loss), 1e-4);
  }
}

TEST_F(AsTrained, AnchorsKeepTheirPixelsAtAnotherInputSizeAndNoBoxIsDropped) {
  // Untrained, the network moves no anchor, so its boxes are the anchors.
  train(std::string(kDetector) + "--max-steps 0 --no-eval", "run");
  const auto has_square = [&](const std::string& network, int size, double side) {
    scratch.write_image("x.png", size, size);
    const Json found = boxes(fmt::format(
        "{} x.png --score-threshold 0 --set codec.nms_iou=1 --set input_size={}", network, size));
    return std::ranges::any_of(found, [&](const Json& box) {
      return std::abs(box["bbox"][2].get<double>() - side) < 0.1 &&
             std::abs(box["bbox"][3].get<double>() - side) < 0.1;
    });
  };
  EXPECT_TRUE(has_square("--checkpoint run", 64, 6.4));  // A tenth of the input.
  // Three classes on maps of 4 x 4 x 3, 2 x 2 x 6 and four of 1 x 1 x 6 anchors.
  EXPECT_EQ(Json::parse(read("found/predictions.json")).size(), 3 * (48 + 24 + 24));
  EXPECT_EQ(boxes("--checkpoint run x.png --score-threshold 0 --set codec.max_detections=7").size(),
            7);
  EXPECT_TRUE(has_square("--checkpoint run", 96, 6.4));
  EXPECT_FALSE(has_square("--checkpoint run", 96, 9.6));
  EXPECT_TRUE(has_square("--plugin ssd300 --weights run", 96, 6.4));

  succeed("export", words("--checkpoint run --input-size 96 --out m.onnx"));
  EXPECT_THAT(read("m.onnx"), HasSubstr(R"("trained_size":[64])"));
  const std::string larger = "--plugin ssd300 --data d --weights run --set input_size=96 ";
  EXPECT_EQ(config(larger + "--set codec.nms_iou=0.5")["codec"]["trained_size"], Json::array({64}));
  EXPECT_EQ(config(larger + "--set codec.min_scale=0.1")["codec"]["trained_size"], Json::array());
  EXPECT_THAT(error_of("predict", words("--checkpoint run x.png --out found --overlap 0.5")),
              HasSubstr("add --window"));
}

TEST_F(AsTrained, DoubtfulBoxesAreScoredAndACapFromTrainingHolds) {
  train(std::string(kDetector) +
            "--max-steps 0 --no-eval --set model.class_prior=0.02 --set "
            "codec.max_detections=9",
        "run");
  scores("run --out scored");
  EXPECT_EQ(Json::parse(read("scored/predictions.json")).size(), 2 * 9);
  scratch.write_image("x.png");
  EXPECT_EQ(boxes("--checkpoint run x.png --score-threshold 0").size(), 9);
}

TEST_F(AsTrained, FineTuningStartsFromTheFilesNetworkAndPreprocessingUnderTheUsersFlags) {
  train(std::string(kDetector) +
            "--max-steps 0 --no-eval --lr 0.5 --set model.compat=true --set codec.min_scale=0.3 "
            "--set codec.score_threshold=0.4 --set transforms.normalize.std=1,2,3 --set "
            "transforms.color=off --set transforms.pad.multiple=8 --set transforms.pad.before=flip",
        "run");
  const Json plain = config("--plugin ssd300 --data d");
  const Json tuned = config("--plugin ssd300 --data d --weights run");
  EXPECT_EQ(tuned["input_size"], Json::array({64}));
  EXPECT_EQ(tuned["model"]["compat"], true);
  EXPECT_EQ(tuned["codec"]["min_scale"], 0.3);
  EXPECT_EQ(tuned["transforms"]["normalize"]["std"], Json::array({1, 2, 3}));
  Strings order;
  for (const auto& [name, entry] : tuned["transforms"].items()) order.push_back(name);
  EXPECT_THAT(order, ElementsAre("crop", "resize", "pad", "flip", "color", "normalize"));
  for (const char* key :
       {"/optimizer", "/train", "/data", "/transforms/color", "/codec/score_threshold"})
    EXPECT_EQ(tuned[Json::json_pointer(key)], plain[Json::json_pointer(key)]) << key;

  const Json changed = config(
      "--plugin ssd300 --data d --weights run --set input_size=96 --set "
      "transforms.normalize.std=4,4,4");
  EXPECT_EQ(changed["input_size"], Json::array({96}));
  EXPECT_EQ(changed["transforms"]["normalize"]["std"], Json::array({4, 4, 4}));
  EXPECT_EQ(changed["codec"]["min_scale"], 0.3);
}

TEST_F(AsTrained, FineTuningKeepsTheSpacingAndTheCropButTakesTheNewLabelValues) {
  for (const auto& [folder, step] : {std::pair{"old", 2}, {"new", 3}}) {
    for (const char* file : {"images/a", "images/b", "labels/a", "labels/b"}) {
      const TestVolume volume{
          .size = {12, 12, 8},
          .value = [value = step](int x, int /*y*/, int /*z*/) { return x > 5 ? value : 0; },
          .steps = {{{1, 0, 0}, {0, 1, 0}, {0, 0, static_cast<double>(step)}}}};
      scratch.write(fmt::format("{}/{}.nrrd", folder, file), volume.nrrd());
    }
  }
  train(std::string(kUNet) + "--data old --crop_size 8 --max-steps 1", "run");
  for (const std::string out : {"direct", "packed"}) {
    const Outcome outcome = train("--plugin unet_pipe --data new --weights run --max-steps 0" +
                                      std::string(out == "packed" ? " --shards shards" : ""),
                                  out);
    EXPECT_THAT(outcome.err, HasSubstr("0 skipped, 0 missing"));
    const std::string file = out + "/last.safetensors";
    EXPECT_EQ(stored(file, "description")["statistics"]["spacing"], Json::array({2, 1, 1}));
    EXPECT_EQ(stored(file, "description")["statistics"]["label_values"], Json::array({3}));
    EXPECT_EQ(stored(file, "recipe")["transforms"]["patches"]["size"], Json::array({8, 8, 8}));
  }
}

TEST_F(AsTrained, AThresholdChangesAUNetsLabelsOrIsRefused) {
  train(std::string(kUNet) + kVolumes + "--max-steps 0", "run");
  const TestVolume volume{.size = {8, 8, 8},
                          .value = [](int x, int y, int z) { return x * y + z; }};
  scratch.write("x.nii", volume.nifti());
  const auto labelled = [&](const std::string& threshold) {
    succeed("predict", words("--checkpoint run x.nii --out found --score-threshold " + threshold));
    const std::string file = read("found/x.nii");
    return 512 - std::ranges::count(file.substr(file.size() - 512), '\0');
  };
  EXPECT_EQ(labelled("0"), 512);
  EXPECT_EQ(labelled("1"), 0);
  succeed("export", words("--checkpoint run --out m.onnx --score-threshold 0.9 --classes ball"));
  EXPECT_THAT(error_of("predict", words("--checkpoint run x.nii --out found --score-threshold 0.9 "
                                        "--set codec.use=binary_mask")),
              HasSubstr("predict.score_threshold"));
}

TEST_F(AsTrained, PosesAreNormalisedForTheirTrunkAndBareWeightsAsAlphaPoseDoes) {
  const Json imagenet = Json::array({0.229, 0.224, 0.225});
  const auto deviation = [&](const std::string& flags) {
    return config(flags)["transforms"]["normalize"]["std"];
  };
  EXPECT_EQ(deviation("--plugin fastpose --data d"), imagenet);
  train(std::string(kPoses) + "--max-steps 0 --no-eval", "run");
  strip("run/last.safetensors", "bare.safetensors");
  EXPECT_EQ(deviation("--plugin hrnet --weights bare.safetensors"), Json::array({1, 1, 1}));
  EXPECT_EQ(deviation("--plugin hrnet --set original_recipe=true"), Json::array({1, 1, 1}));
  EXPECT_EQ(deviation("--plugin hrnet --set original_recipe=true --weights run"), imagenet);

  scratch.write("four.yaml", "names: [red, green, blue, yellow]");
  scratch.write_image("x.png");
  const auto poses = [&](const std::string& flags) {
    succeed("predict", words("x.png --out found --threads 1 " + flags));
    return Json::parse(read("found/alphapose-results.json")).at(0)["keypoints"];
  };
  const std::string bare =
      std::string(kPoses) + "--weights bare.safetensors --set model.skeleton=four.yaml";
  const Json by_default = poses(bare);
  EXPECT_EQ(by_default, poses("--checkpoint run --set transforms.normalize.mean=0.406,0.457,0.480 "
                              "--set transforms.normalize.std=1,1,1"));
  EXPECT_NE(by_default, poses("--checkpoint run"));
}

TEST_F(AsTrained, OnASmallSetPraNetsPretrainedTrunkKeepsItsStatistics) {
  const std::string small =
      "--plugin pranet --trainsize 32 --batch-size 2 --threads 1 --no-eval --set dataset.size=32 ";
  const auto mean_of = [&](const std::string& run, const std::string& layer) {
    const std::string file = run + "/last.safetensors";
    const std::vector<size_t> range = header(file)[layer + ".running_mean"]["data_offsets"];
    return tensor_bytes(file).substr(range[0], range[1] - range[0]);
  };
  train(small + "--max-steps 1", "random");
  EXPECT_NE(mean_of("random", "resnet.bn1").find_first_not_of('\0'), std::string::npos);
  train(small + "--max-steps 1 --weights random", "few");
  EXPECT_TRUE(mean_of("few", "resnet.bn1") == mean_of("random", "resnet.bn1"));
  EXPECT_FALSE(mean_of("few", "agg1.conv4.bn") == mean_of("random", "agg1.conv4.bn"));
  train(small + "--max-steps 1 --weights random --set dataset.train=1450", "many");
  EXPECT_FALSE(mean_of("many", "resnet.bn1") == mean_of("random", "resnet.bn1"));
}

TEST_F(AsTrained, TheReportsThresholdIsForTheBestWeightsAfterResumingToo) {
  const auto suggestion = [&](const std::string& report) {
    const std::string page = read(report).substr(0, read(report).find("<script>"));
    std::smatch match;
    return std::regex_search(page, match, std::regex("(Suggested: |No object was found)[^<]*"))
               ? match.str()
               : "";
  };
  // The highest loss is the first, which makes the earliest weights the best.
  succeed("train",
          small_ssd() + words("--out run --epochs 6 --max-steps 3 --set eval.select=loss --set "
                              "eval.better=higher --set data.val_split=train"));
  succeed("train", words("--resume run"));
  succeed("eval", words("--checkpoint run --report best"));
  succeed("eval", words("--checkpoint run/last.safetensors --report last"));
  ASSERT_NE(suggestion("best/report.html"), suggestion("last/report.html"));
  EXPECT_EQ(suggestion("run/report.html"), suggestion("best/report.html"));
}

}  // namespace
}  // namespace toolkit::test
