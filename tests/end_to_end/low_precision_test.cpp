// --precision in the commands and in libtoolkit, and where int8's calibration comes from and goes.
#include <set>

#include <ATen/ops/arange.h>

#include "host/kernels/arithmetic.hpp"
#include "host/record/npy.hpp"
#include "host/weights/checkpoint.hpp"
#include "support/hub_model_test.hpp"
#include "support/pose_data.hpp"
#include "toolkit/embed.hpp"

namespace toolkit::test {
namespace {

class PrecisionFlag : public HubModelTest {
 protected:
  /// Twelve images with a box in "train", and three in "val".
  void write_boxes(const std::string& folder, bool has_train = true) const {
    scratch.write(folder + "/data.yaml", fmt::format("{}val: images/val\nnames: [a]\n",
                                                     has_train ? "train: images/train\n" : ""));
    for (int i = has_train ? 0 : 12; i < 15; ++i) {
      const char* split = i < 12 ? "train" : "val";
      scratch.write_image(fmt::format("{}/images/{}/{}.jpg", folder, split, i), 40 + 9 * i, 60);
      scratch.write(fmt::format("{}/labels/{}/{}.txt", folder, split, i), "0 .5 .5 .4 .4\n");
    }
  }
  /// A tiny detector, as "run", on the dataset "boxes".
  void train_detector_run(const std::string& more = "") const {
    write_hub_model();
    write_boxes("boxes");
    std::string recipe = read("untrained.yaml");
    const size_t synthetic = recipe.find("dataset: {");
    scratch.write("tiny.yaml", recipe.replace(synthetic, recipe.find("model: {") - synthetic,
                                              "backbone: none, "));
    train(
        "--config tiny.yaml --data boxes --epochs 2 --batch-size 4 --max-steps 2 --no-eval " + more,
        "run");
  }
  Outcome score(const std::string& flags) const {
    return succeed("eval", words("--threads 1 --checkpoint " + flags));
  }
  /// What it said. The results are in `found()`.
  std::string predict(const std::string& flags) const {
    fs::remove_all(scratch / "found");
    return succeed("predict",
                   words("--threads 1 --out found --score-threshold 0 --checkpoint " + flags))
        .err;
  }
  std::string found() const { return read("found/predictions.json"); }

  const std::string photo = scratch.write_image("a.ppm");
};

class Int8Runs : public PrecisionFlag {
 protected:
  void SetUp() override {
    if (!kernels::serves(kernels::Arithmetic::kInt8)) GTEST_SKIP() << "there is no VNNI";
  }
};

TEST_F(PrecisionFlag, TrainingTakesItForTheFlagsOfMixedPrecision) {
  train("--plugin tiny --precision bf16", "plain");
  train("--plugin tiny --amp --amp-type bfloat16", "amp");
  expect_identical("plain", "amp");
  EXPECT_THAT(train("--plugin tiny --precision fp16", "half").err, HasSubstr("in float16"));
  EXPECT_THAT(
      train("--plugin tiny --precision bf16 --device cpu", "old", {"ONEDNN_MAX_CPU_ISA=AVX2"}).err,
      HasSubstr("emulated"));
  train("--plugin tiny --precision fp32", "full");
  train("--plugin tiny", "usual");
  expect_identical("full", "usual");
  EXPECT_NE(losses("full"), losses("plain"));

  for (const auto& [flags, cause] : {std::pair("--precision int8", "toolkit-eval calibrates"),
                                     {"--precision fp32 --amp", "--precision fp32"},
                                     {"--precision bf16 --opt-level O0", "O0 is float32"},
                                     {"--set eval.precision=int8", "cannot validate in int8"},
                                     {"--set eval.precision=fp16", "only on a GPU"}})
    EXPECT_THAT(error_of("train", words("--plugin tiny") + words(flags)), HasSubstr(cause));
}

TEST_F(PrecisionFlag, WhatTheDeviceLacksIsRefused) {
  train("--plugin tiny --max-steps 0", "run");
  const auto refusal = [&](const std::string& flags, const Strings& variables = {}) {
    const Outcome outcome = run("eval", words("--checkpoint run --precision " + flags), variables);
    EXPECT_EQ(outcome.status, 2) << flags;
    return outcome.err;
  };
  EXPECT_THAT(refusal("fp16 --device cpu"), HasSubstr("only on a GPU"));
  EXPECT_THAT(refusal("int8 --device mock", with_mock), HasSubstr("add --device cpu"));
  EXPECT_THAT(refusal("bf16 --set kernels=reference"), HasSubstr("kernels=reference is float32"));
  EXPECT_THAT(refusal("int8 --device cpu", {"ONEDNN_MAX_CPU_ISA=AVX2"}), HasSubstr("VNNI"));
  EXPECT_THAT(refusal("bf16 --device cpu", {"ONEDNN_MAX_CPU_ISA=AVX2"}), HasSubstr("BF16"));
  EXPECT_THAT(refusal("int4"), HasSubstr("int8"));
  EXPECT_FALSE(exists("run/int8.safetensors"));
}

TEST_F(PrecisionFlag, AGpuScoresInEitherTypeOfSixteenBitsBesideFloat32) {
  train("--plugin tiny --max-steps 2", "run");
  std::set<double> all;
  for (const std::string precision : {"bf16", "fp16"}) {
    const Json scores =
        succeed("eval", words("--checkpoint run --json --device mock --precision " + precision),
                with_mock)
            .json();
    const double exact = scores["fp32"]["metrics"]["loss"];
    EXPECT_NEAR(scores["metrics"]["loss"], exact, 0.05 * exact);
    all.insert({exact, scores["metrics"]["loss"].get<double>()});
  }
  EXPECT_EQ(all.size(), 3);
}

TEST_F(PrecisionFlag, AModelThatCannotBeRecordedIsRefused) {
  if (!kernels::serves(kernels::Arithmetic::kBFloat16)) GTEST_SKIP() << "there is no bfloat16";
  train("--plugin fickle --max-steps 0 --set model.way=value", "run");
  for (const char* precision : {"bf16", "int8"}) {
    EXPECT_THAT(error_of("eval", {"--checkpoint", "run", "--precision", precision}),
                AllOf(HasSubstr("be recorded"), HasSubstr("leave out --precision")));
  }
}

TEST_F(Int8Runs, ScoringCalibratesOnTheTrainingSplitStoresThatAndShowsBothScores) {
  train_detector_run();
  const std::string trained = read("run/best.safetensors");
  const Outcome first = score("run --precision int8");
  EXPECT_THAT(first.err, AllOf(HasSubstr("on its training data (12 of 12, in 12 passes)"),
                               HasSubstr("run/int8.safetensors")));
  EXPECT_THAT(first.out, ::testing::ContainsRegex("int8 +fp32 +difference\nloss "));
  EXPECT_TRUE(read("run/best.safetensors") == trained);

  const Outcome second = score("run --precision int8 --json");
  EXPECT_THAT(second.err, Not(HasSubstr("Calibrated")));
  const Json scores = second.json();
  const Json exact = score("run --json").json()["metrics"];
  EXPECT_EQ(scores["fp32"]["metrics"], exact);
  const double loss = scores["metrics"]["loss"];
  EXPECT_THAT(loss, AllOf(DoubleNear(exact["loss"], 0.1 * loss), Not(exact["loss"].get<double>())));
  EXPECT_EQ(scores["difference"]["loss"], loss - exact["loss"].get<double>());
  EXPECT_EQ(Json::parse(read("run/int8.json")), scores);
  EXPECT_EQ(score("run --precision int8 --json --batch-size 3 --nproc 2").json()["fp32"]["metrics"],
            score("run --json --batch-size 3").json()["metrics"]);

  // What is scored has no part in it.
  const std::string calibrated = read("run/int8.safetensors");
  fs::remove(scratch / "run/int8.safetensors");
  scratch.write_image("boxes/images/val/12.jpg", 250, 250);
  score("run --precision int8");
  EXPECT_TRUE(read("run/int8.safetensors") == calibrated);
}

TEST_F(Int8Runs, PredictionTakesTheStoredCalibrationOrTheTrainingDataOrTheInputs) {
  train_detector_run();
  predict("run a.ppm");
  const std::string exact = found();
  EXPECT_THAT(predict("run a.ppm --precision int8"), HasSubstr("on its training data"));
  const std::string low = found();
  EXPECT_NE(low, exact);

  fs::rename(scratch / "run/int8.safetensors", scratch / "alone.safetensors");
  fs::remove_all(scratch / "boxes");
  EXPECT_THAT(predict("alone.safetensors a.ppm --precision int8"), Not(HasSubstr("Calibrated")));
  EXPECT_EQ(found(), low);
  predict("alone.safetensors a.ppm");
  EXPECT_EQ(found(), exact);

  EXPECT_THAT(predict("run a.ppm --precision int8"),
              AllOf(HasSubstr("on the inputs given (1 of 1, in 1 pass)"), HasSubstr("not kept")));
  EXPECT_THAT(found(), AllOf(Not(low), Not(exact)));
  EXPECT_THAT(predict("run a.ppm --precision int8 --tile 32"), HasSubstr("(1 of 1, in 13 passes)"));
  EXPECT_FALSE(exists("run/int8.safetensors"));
}

TEST_F(Int8Runs, ACalibrationOfEarlierWeightsIsNeitherUsedNorHandedOn) {
  train_detector_run("--ema");
  score("run --precision int8");
  const std::string earlier = read("run/int8.safetensors");
  score("run/last.safetensors --precision int8 --ema");
  EXPECT_TRUE(exists("run/last.ema.int8.safetensors"));
  EXPECT_THAT(predict("run a.ppm --precision int8"), Not(HasSubstr("Calibrated")));

  train("--config tiny.yaml --data boxes --weights run/int8.safetensors --max-steps 1", "tuned");
  EXPECT_THAT(load_checkpoint(scratch / "tuned/last.safetensors").calibration, IsEmpty());
  EXPECT_THAT(error_of("train", words("--resume run/int8.safetensors")),
              HasSubstr("no training state"));

  succeed("train", words("--resume run --max-steps 3"));
  EXPECT_THAT(predict("run a.ppm --precision int8"),
              AllOf(HasSubstr("is of earlier weights"), HasSubstr("Calibrated")));
  EXPECT_FALSE(read("run/int8.safetensors") == earlier);
}

TEST_F(Int8Runs, AnEnsembleIsCalibratedWholeAndNotTakenForItsFirstMember) {
  const std::string unet = small_run("unet_pipe") + "--no-eval --max-steps 1 ";
  train(unet, "a");
  train(unet + "--seed 2", "b");
  score("a --precision int8");
  const std::string own = read("a/int8.safetensors");
  EXPECT_THAT(score("a b --precision int8").err, HasSubstr("not kept"));
  EXPECT_TRUE(read("a/int8.safetensors") == own);
  score("a/int8.safetensors b --precision int8 --out both");
  const Checkpoint both = load_checkpoint(scratch / "both/int8.safetensors");
  EXPECT_EQ(both.members.size(), 1);
  EXPECT_GT(both.calibration.size(),
            load_checkpoint(scratch / "a/int8.safetensors").calibration.size());
}

TEST_F(Int8Runs, AMalformedCalibrationIsRefusedAndNoOtherFileIsReplaced) {
  train_detector_run();
  score("run --precision int8");
  Checkpoint spoilt = load_checkpoint(scratch / "run/int8.safetensors");
  spoilt.calibration.begin()->second.fill_(NAN);
  save_checkpoint(scratch / "run/int8.safetensors", spoilt);
  for (const char* checkpoint : {"run", "run/int8.safetensors"}) {
    EXPECT_THAT(
        error_of("predict", words("a.ppm --precision int8 --checkpoint") + words(checkpoint)),
        HasSubstr("run/int8.safetensors: the int8 calibration is damaged"));
  }
  scratch.write("run/int8.safetensors", read("untrained/last.safetensors"));
  EXPECT_THAT(error_of("eval", words("--checkpoint run --precision int8")),
              HasSubstr("it holds no calibration"));
  EXPECT_TRUE(read("run/int8.safetensors") == read("untrained/last.safetensors"));
}

TEST_F(Int8Runs, ANetworkWithoutARunIsCalibratedOnTheDataGivenAndStoredAmongTheResults) {
  train_detector_run();
  scratch.write("model/config.json", [&] {
    Json config = Json::parse(read("model/config.json"));
    config["id2label"]["0"] = "a";
    return to_text(config);
  }());
  const Strings before = listing("model");
  EXPECT_THAT(
      score("model --data boxes --precision int8 --out out").err,
      AllOf(HasSubstr("on the split 'train' (12 of 12"), HasSubstr("out/int8.safetensors")));
  EXPECT_EQ(listing("model"), before);
  predict("model a.ppm");
  const std::string exact = found();
  predict("out/int8.safetensors a.ppm");
  EXPECT_EQ(found(), exact);
  EXPECT_THAT(predict("out/int8.safetensors a.ppm --precision int8"), Not(HasSubstr("Calibrated")));
  EXPECT_NE(found(), exact);

  fs::copy_file(scratch / "run/last.safetensors", scratch / "loose.safetensors");
  EXPECT_THAT(error_of("eval", words("--checkpoint loose.safetensors --precision int8 --out out")),
              HasSubstr("would replace it"));
  write_boxes("few", /*has_train=*/false);
  EXPECT_THAT(score("model --data few --precision int8").err,
              AllOf(HasSubstr("only the samples that are scored"), HasSubstr("not kept")));
}

TEST_F(Int8Runs, APosesDetectorIsCalibratedToo) {
  train_detector_run("--lr 0.01");
  fs::remove_all(scratch / "boxes");
  write_fish(scratch, "fish");
  train(std::string(kTinyPoseNetwork) + "--data fish --max-steps 0 --detector none", "poses");
  const std::string flags = "poses a.ppm --detector run --set detector.class=a ";
  const auto boxes = [&] { return Json::parse(read("found/alphapose-results.json")).at(0)["box"]; };
  predict(flags);
  const Json exact = boxes();
  EXPECT_THAT(predict(flags + "--precision int8"),
              AllOf(HasSubstr("'dfine' for int8 on the inputs given"),
                    HasSubstr("for int8 on its training data")));
  EXPECT_NE(boxes(), exact);
  const Outcome scored =
      score("poses --detector run --set detector.class=a --precision int8 --json");
  EXPECT_THAT(scored.err, HasSubstr("'dfine' for int8 on the split 'train'"));
  EXPECT_TRUE(scored.json()["difference"].contains("det_AP"));
  EXPECT_FALSE(exists("run/int8.safetensors"));
}

TEST_F(Int8Runs, BothStagesOfACascadeAreCalibratedOnWindows) {
  fs::copy(TOOLKIT_SOURCE_FOLDER "/tests/parity/nnunet_results/cascade", scratch.path(),
           fs::copy_options::recursive);
  const Outcome outcome =
      succeed("predict", words("--checkpoint nnUNetTrainer__nnUNetPlans__3d_cascade_fullres "
                               "imagesTs --out found --threads 1 --precision int8"));
  EXPECT_EQ(occurrences(outcome.err, "for int8 on the inputs given"), 2);
}

TEST_F(Int8Runs, RawBatchesAndTheLibraryComputeInThePrecisionAskedFor) {
  train_detector_run();
  write_npy(scratch / "x.npy", at::arange(3 * 64 * 64, at::kFloat).sin().view({1, 3, 64, 64}));
  const std::string pixels = read("a.ppm").substr(read("a.ppm").find("255\n") + 4);
  const auto best_score = [&](const std::string& precision) {
    const tk::Network network({.checkpoint = scratch / "run",
                               .settings = {"threads=1", "predict.score_threshold=0"},
                               .precision = precision,
                               .device = "cpu"});
    const tk::Prediction prediction = network.predict(tk::Input::rgb(pixels.data(), 100, 80));
    return prediction.values<float>("scores")[0];
  };
  const float in_int8 = best_score("int8");
  EXPECT_FALSE(exists("run/int8.safetensors"));
  EXPECT_NE(in_int8, best_score("fp32"));
  predict("run a.ppm --precision int8");
  EXPECT_NEAR(in_int8, Json::parse(found())[0]["score"].get<double>(), 1e-5);

  std::set<std::string> outputs;
  Strings precisions{"fp32", "int8"};
  if (kernels::serves(kernels::Arithmetic::kBFloat16)) precisions.emplace_back("bf16");
  for (const std::string& precision : precisions) {
    succeed("predict", words("--checkpoint run --raw x.npy --out raw --precision " + precision));
    outputs.insert(read("raw/x.0.npy"));
  }
  EXPECT_EQ(outputs.size(), precisions.size());
}

}  // namespace
}  // namespace toolkit::test
