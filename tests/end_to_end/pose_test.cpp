#include "host/base/yaml.hpp"
#include "support/command_test.hpp"

namespace toolkit::test {
namespace {

class PoseRuns : public CommandTest {
 protected:
  static Strings args(const std::string& text) { return split(text, ' '); }
  /// The smallest HRNet, on small crops.
  static std::string tiny_network() {
    return "--threads 2 --backbone none --set input_size=32,32 --set model.modules=1,1,1 --set "
           "model.blocks2=1,1 "
           "--set model.blocks3=1,1,1 --set model.blocks4=1,1,1,1 --set model.channels2=4,4 --set "
           "model.channels3=4,4,4 "
           "--set model.channels4=4,4,4,4 ";
  }

  /// Images with one person each, but for the last.
  void write_split(const std::string& name, int joints, const std::string& folder = "data") const {
    Json file{{"images", Json::array()}, {"categories", {{{"id", 1}, {"name", "person"}}}}};
    for (int id = 1; id <= 4; ++id) {
      scratch.write_image(fmt::format("{}/{}/{}.jpg", folder, name, id));
      file["images"].push_back({{"id", 16'777'216 + id},
                                {"file_name", fmt::format("{}.jpg", id)},
                                {"width", 100},
                                {"height", 80}});
      std::vector<int> points;
      for (int j = 0; j < joints; ++j)
        points.insert(points.end(), {25 + j % 9 * 5, 20 + j % 7 * 6, 2});
      if (id < 4)
        file["annotations"].push_back({{"image_id", 16'777'216 + id},
                                       {"category_id", 1},
                                       {"bbox", {20, 10, 50, 60}},
                                       {"keypoints", points}});
    }
    scratch.write(fmt::format("{}/annotations/person_keypoints_{}.json", folder, name),
                  to_text(file));
  }

  /// A file in AlphaPose's schema, with some changes.
  std::string cfg(const std::string& changes = "{}") const {
    Json tree = parse_yaml(R"(
DATASET:
  TRAIN: {TYPE: Mscoco, ROOT: ./data/, IMG_PREFIX: train, ANN: annotations/person_keypoints_train.json,
          AUG: {FLIP: false, ROT_FACTOR: 45, SCALE_FACTOR: 0.35, NUM_JOINTS_HALF_BODY: 11, PROB_HALF_BODY: -1}}
  VAL: {TYPE: Mscoco, ROOT: ./data/, IMG_PREFIX: val, ANN: annotations/person_keypoints_val.json}
  TEST: {TYPE: Mscoco_det, DET_FILE: ./exp/json/boxes.json}
DATA_PRESET: {TYPE: simple, SIGMA: 2, NUM_JOINTS: 17, IMAGE_SIZE: [256, 192], HEATMAP_SIZE: [64, 48]}
MODEL:
  TYPE: PoseHighResolutionNet
  NUM_LAYERS: 50
  STAGE2: {NUM_MODULES: 1, NUM_BRANCHES: 2, NUM_BLOCKS: [1, 1], NUM_CHANNELS: [4, 4], BLOCK: BASIC, FUSE_METHOD: SUM}
  STAGE3: {NUM_MODULES: 1, NUM_BRANCHES: 3, NUM_BLOCKS: [1, 1, 1], NUM_CHANNELS: [4, 4, 4], BLOCK: BOTTLENECK, FUSE_METHOD: SUM}
  STAGE4: {NUM_MODULES: 1, NUM_BRANCHES: 4, NUM_BLOCKS: [1, 1, 1, 1], NUM_CHANNELS: [4, 4, 4, 4], BLOCK: BASIC, FUSE_METHOD: SUM}
LOSS: {TYPE: MSELoss}
TRAIN: {BATCH_SIZE: 3, END_EPOCH: 6, OPTIMIZER: adam, LR: 0.001, LR_FACTOR: 0.5, LR_STEP: [1, 2], DPG_MILESTONE: 2, DPG_STEP: [5]}
)",
                           "the test");
    tree.merge_patch(parse_yaml(changes, "the test"));
    scratch.write("pose.yaml", to_yaml(tree));
    return "--cfg pose.yaml ";
  }
  Json resolved(const std::string& flags) const {
    return parse_yaml(succeed("train", args(flags + "--print-config")).out, "the output");
  }
};

TEST_F(PoseRuns, AConfigurationResolvesWithoutItsDataAndAFaultyOneIsRefusedByKey) {
  const Json tree = resolved(cfg("{MODEL: {TYPE: FastPose, CONV_DIM: 256, DCN: {DEFORM_GROUP: 1}, "
                                 "STAGE_WITH_DCN: [false, true, true, true]}}") +
                             "--snapshot 3 --nThreads 5 --no-board --debug ");
  for (const auto& [pointer, value] : {std::pair{"/plugin", "fastpose"},
                                       {"/model/width", "256"},
                                       {"/model/deformable_stages", "[2,3,4]"},
                                       {"/transforms/crop/flip", "0.0"},
                                       {"/transforms/crop/degrees", "45.0"},
                                       {"/transforms/crop/half_body", "0.0"},
                                       {"/phases/dpg/after", "3"},
                                       {"/eval/every", "3"},
                                       {"/checkpoint/every", "3"},
                                       {"/workers", "5"},
                                       {"/log/tensorboard", "false"},
                                       {"/log/pictures", "10"}}) {
    EXPECT_EQ(to_display(tree.at(Json::json_pointer(pointer))), value) << pointer;
  }
  const Json plain = resolved(cfg());
  EXPECT_EQ(resolved(cfg(R"({TRAIN: {BATCH_SIZE: '3', END_EPOCH: 6.0, LR_STEP: ['1', 2.0]},
      DATASET: {TRAIN: {ANN: 'annotations\person_keypoints_train.json', AUG: {FLIP: no, ROT_FACTOR: '45'}}}})")),
            plain);
  for (const auto& [changes, words] :
       {std::pair{"MODEL: {TYPE: HarDNetPose}", "HarDNetPose is not supported"},
        {"MODEL: {TYPE: FastPose, NUM_LAYERS: 18}", "MODEL.NUM_LAYERS"},
        {"MODEL: {TYPE: FastPose, CONV_DIM: 64}", "MODEL.CONV_DIM"},
        {"LOSS: {TYPE: L1JointRegression}", "DATA_PRESET.LOSS_TYPE"},
        {"DATA_PRESET: {NUM_JOINTS: 26}", "NUM_JOINTS is 26"},
        {"TRAIN: {END_EPOCH: null}", "TRAIN.END_EPOCH is missing"}}) {
    EXPECT_THAT(error_of("train", args(cfg(changes) + "--print-config")),
                AllOf(HasSubstr("pose.yaml: "), HasSubstr(words)));
  }
}

TEST_F(PoseRuns, IntegralRegressionGoesThroughTheDpgPhaseAndResumesExactly) {
  write_split("train", 17);
  write_split("val", 17);
  const std::string flags = cfg("{DATA_PRESET: {LOSS_TYPE: L1JointRegression}, LOSS: {TYPE: "
                                "L1JointRegression, NORM_TYPE: sigmoid}}") +
                            tiny_network();
  const Outcome whole = succeed("train", args(flags + "--exp-id whole --set log.pictures=6"));
  EXPECT_THAT(whole.err,
              AllOf(HasSubstr("Phase 'dpg', from epoch 4"), HasSubstr("ground-truth boxes only")));
  EXPECT_THAT(read("exp/whole/train.log"), HasSubstr("\tacc: "));
  EXPECT_TRUE(exists("exp/whole/samples/overlays/01.jpg"));
  std::vector<double> rates;
  for (const Json& step : events("exp/whole", "step"))
    rates.push_back(step["lr"].get<double>() * 1000);
  EXPECT_THAT(rates, ElementsAre(1, 0.5, 0.25, 1, 1, 0.5));

  succeed("train", args(flags + "--out broken --max-steps 4"));
  succeed("train", args("--resume broken"));
  EXPECT_TRUE(tensor_bytes("broken/last.safetensors") ==
              tensor_bytes("exp/whole/last.safetensors"));
  succeed("train", args(flags + "--out plain --set phases.dpg.transforms.crop.jitter=false"));
  EXPECT_FALSE(tensor_bytes("plain/last.safetensors") ==
               tensor_bytes("exp/whole/last.safetensors"));
}

TEST_F(PoseRuns, ASkeletonOfOnesOwnLearnsAndAMismatchIsReportedBeforeTheFirstStep) {
  write_split("train", 3);
  write_split("val", 3);
  const std::string flags = "--plugin hrnet --no-plan --data data --out run " + tiny_network();
  EXPECT_THAT(error_of("train", args(flags + "--set dataset.skeleton=coco17")),
              HasSubstr("it has 3 joints, but the skeleton has 17"));
  EXPECT_FALSE(exists("run"));
  scratch.write("three.yaml", "{names: [a, b, c], limbs: [[0, 2]], sigmas: [0.1, 0.1, 0.1]}");
  succeed("train", args(flags + "--set dataset.skeleton=three.yaml --epochs 80 --lr 0.01 --set "
                                "codec.sigma=1 --eval-every 0 "
                                "--set checkpoint.every=0 --set transforms.crop.flip=0 --set "
                                "transforms.crop.degrees=0 --set transforms.crop.scale=0"));
  fs::remove(scratch / "three.yaml");
  const Outcome scored = succeed("eval", args("--checkpoint run --out scored --overlay --json"));
  EXPECT_GT(scored.json()["metrics"]["AP50"], 0.99);
  EXPECT_EQ(scored.json()["note"], "with ground-truth boxes");
  EXPECT_EQ(Json::parse(read("scored/predictions.json")).at(0)["image_id"], 16'777'217);
}

TEST_F(PoseRuns, JoinedSetsAndHalpesLongAnnotationsAreScoredOnTheFirstSkeleton) {
  write_split("train", 136);
  write_split("val", 136);
  write_split("more", 16, "mpii");
  const std::string flags =
      cfg(R"({DATA_PRESET: {NUM_JOINTS: 42}, DATASET: {TRAIN: {TYPE: ConcatDataset, SET_LIST: [
      {TYPE: Halpe_26, MASK_ID: 0, ROOT: data, IMG_PREFIX: train, ANN: annotations/person_keypoints_train.json},
      {TYPE: Mpii, MASK_ID: 26, ROOT: mpii, IMG_PREFIX: more, ANN: annotations/person_keypoints_more.json}]}}})");
  EXPECT_THAT(succeed("train", args(flags + tiny_network() + "--out run --epochs 1")).err,
              HasSubstr("Training on 6 samples"));
  EXPECT_EQ(header("run/best.safetensors")["final_layer.bias"]["shape"][0], 42);
  succeed("eval", args("--checkpoint run --out scored"));
  EXPECT_EQ(Json::parse(read("scored/predictions.json")).at(0)["keypoints"].size(), 3 * 26);
}

TEST_F(PoseRuns, AFileOfBoxesIsScoredApartAndBothKindsOfNmsRemoveItsDuplicates) {
  write_split("train", 17);
  write_split("val", 17);
  succeed("train",
          args(cfg("{TRAIN: {END_EPOCH: 80, LR: 0.01, LR_STEP: [], DPG_MILESTONE: null}}") +
               tiny_network() +
               "--out run --snapshot 0 --set transforms.crop.degrees=0 --set "
               "transforms.crop.scale=0 --set codec.sigma=1"));
  const std::string box =
      R"({"image_id": 16777217, "category_id": 1, "bbox": [20, 10, 49, 59], "score": 0.9})";
  const std::string in_quotes =
      R"({"image_id": "16777217.0", "category_id": "1", "bbox": ["20", "10", "49", "59"], "score": "0.9"})";
  scratch.write("twice.json", fmt::format("[{}, {}]", box, in_quotes));
  for (const auto& [flag, count] :
       {std::pair{"--flip-test", 2}, {"--oks-nms", 1}, {"--ppose-nms", 1}}) {
    const Json scores =
        succeed(
            "eval",
            args(std::string("--checkpoint run --detector twice.json --out scored --json ") + flag))
            .json();
    EXPECT_EQ(Json::parse(read("scored/predictions.json")).size(), count) << flag;
    EXPECT_LE(scores["metrics"]["det_AR"], 1.0 / 3 + 1e-9);
    EXPECT_THAT(to_display(scores["note"]), HasSubstr("det_ scores are with the detector's boxes"));
  }
  fs::create_directories(scratch / "exp/json");
  fs::copy(scratch / "twice.json", scratch / "exp/json/boxes.json");
  EXPECT_TRUE(
      succeed("eval", args("--checkpoint run --json")).json()["metrics"].contains("det_AP"));
  EXPECT_FALSE(succeed("eval", args("--checkpoint run --json --split train"))
                   .json()["metrics"]
                   .contains("det_AP"));
  EXPECT_THAT(
      error_of("predict", args("--checkpoint run --detector twice.json data/val --out found")),
      HasSubstr("no box of the class for any input"));
  fs::remove_all(scratch / "data/train");
  EXPECT_EQ(succeed("eval", args("--cfg pose.yaml --checkpoint run/best.safetensors --json"))
                .json()["samples"],
            4);
  write_split("holdout", 17, "elsewhere");
  EXPECT_EQ(succeed("eval", args("--checkpoint run --data elsewhere --json")).json()["samples"], 4);
  write_split("train", 17);

  scratch.write("other.json", R"([{"image_id": 5, "bbox": [1, 1, 9, 9], "score": 1}])");
  EXPECT_THAT(error_of("eval", args("--checkpoint run --detector other.json --skip-bad")),
              HasSubstr("is it for another dataset?"));
  EXPECT_THAT(error_of("eval", args("--checkpoint run --detector yolo")),
              HasSubstr("--detector yolo: no such file. Names such as yolo do not work"));
}

TEST_F(PoseRuns, ADetectorAndAPoseNetworkAnnotateAVideoAndFillAMissingFileOfBoxes) {
  write_split("train", 17);
  write_split("val", 17);
  succeed("train", small_ssd() + args("--out finder --max-steps 1 --no-eval --set "
                                      "codec.score_threshold=0 --set model.class_prior=0.5"));
  const std::string flags = cfg() + tiny_network() + "--out run --epochs 1 --detector finder ";
  EXPECT_THAT(error_of("train", args(flags + "--seed 1")), HasSubstr("it has no class 'person'"));
  EXPECT_THAT(succeed("train", args(flags + "--set detector.class=ellipse")).err,
              HasSubstr("det_AP"));
  EXPECT_FALSE(Json::parse(read("exp/json/boxes.json")).empty());

  std::string video = "YUV4MPEG2 W64 H48 F10:1 C420\n";
  for (int frame = 0; frame < 11; ++frame)
    video += "FRAME\n" + std::string(64 * 48 * 3 / 2, static_cast<char>(100 + frame));
  scratch.write("clip.y4m", video);
  succeed(
      "predict",
      args("--checkpoint run --detector finder --set detector.class=ellipse clip.y4m --out found"));
  const Json poses = Json::parse(read("found/alphapose-results.json"));
  ASSERT_GT(poses.size(), 11);
  EXPECT_EQ(poses.back()["image_id"], "clip.y4m/000010");
  EXPECT_EQ(poses.back()["keypoints"].size(), 51);
  EXPECT_EQ(poses.back()["box"].size(), 4);

  // Bare weights with their configuration, on the video that was written: one whole frame each.
  succeed("predict", args("--cfg pose.yaml --weights run/best.safetensors "
                          "found/overlays/clip.y4m.mp4 --out again"));
  EXPECT_EQ(Json::parse(read("again/alphapose-results.json")).size(), 11);
  succeed("predict", args("--checkpoint finder clip.y4m --out boxes"));
  EXPECT_THAT(listing("boxes/overlays"), ElementsAre("clip.y4m.mp4"));
  scratch.write("broken.mp4", "no video");
  EXPECT_THAT(
      run("predict", args("--checkpoint finder broken.mp4 --out boxes")).err,
      AllOf(HasSubstr("error: broken.mp4: it is not a video"), Not(HasSubstr("moov atom"))));
}

TEST_F(PoseRuns, TilesAreTheDetectorsAndPosesAreSavedAsADataset) {
  write_split("train", 17);
  write_split("val", 17);
  succeed(
      "train",
      small_ssd() +
          args("--out finder --max-steps 1 --no-eval --set "
               "model.class_prior=0.5 --set codec.max_detections=3 --set codec.classes=ellipse"));
  succeed("train", args(cfg() + tiny_network() + "--out run --max-steps 1 --no-eval"));
  const char* const results = "found/alphapose-results.json";
  const auto poses_with = [&](const std::string& flags) {
    succeed("predict", args("--checkpoint run --detector finder --set detector.class=ellipse "
                            "data/val/1.jpg --score-threshold 0.1 --out found " +
                            flags));
    return Json::parse(read(results)).size();
  };
  EXPECT_THAT(poses_with("--tile 0"), AllOf(testing::Ge(1), testing::Le(3)));
  ASSERT_GT(poses_with("--tile 50 --save dataset"), 3);

  const Json saved = Json::parse(read("found/dataset/annotations/person_keypoints_default.json"));
  EXPECT_EQ(saved["annotations"].size(), Json::parse(read(results)).size());
  EXPECT_EQ(saved["annotations"][0]["keypoints"].size(), 51);
  EXPECT_EQ(saved["categories"][0]["keypoints"][1], "left_eye");
}

TEST_F(PoseRuns, LoadingADetectorLeavesTheChoiceOfKernelsAlone) {
  write_split("train", 17);
  write_split("val", 17);
  succeed("train", small_ssd() + args("--out finder --max-steps 1 --no-eval"));
  const auto weights_with = [&](const std::string& out, const std::string& more) {
    succeed("train", args(cfg() + tiny_network() + "--epochs 1 --out " + out + more));
    return tensor_bytes(out + "/last.safetensors");
  };
  const std::string reference = weights_with("reference", " --set kernels=reference");
  ASSERT_FALSE(weights_with("fast", "") == reference);
  EXPECT_TRUE(weights_with("both",
                           " --set kernels=reference --detector finder --set "
                           "detector.class=ellipse") == reference);
}

}  // namespace
}  // namespace toolkit::test
