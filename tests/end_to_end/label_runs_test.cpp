// What the commands make of label files that are empty, huge, or numbered in their own way.
#include "support/command_test.hpp"
#include "support/label_cases.hpp"
#include "support/pose_data.hpp"

namespace toolkit::test {
namespace {

class LabelRuns : public CommandTest {
 protected:
  static Strings words(const std::string& text) { return split(text, ' '); }
  static Strings tiny_poses() {
    return words(std::string(kTinyPoseNetwork) + "--no-plan --epochs 1 --out run");
  }
};

TEST_F(LabelRuns, TrainingWithoutAnyObjectIsRefused) {
  for (const std::string stem : {"a", "b", "c"}) {
    for (const std::string set : {"boxes", "poses"})
      scratch.write_image(fmt::format("{}/images/{}.jpg", set, stem));
    scratch.write("boxes/labels/" + stem + ".txt", "");
    scratch.write("poses/labels/" + stem + ".txt", "0 .5 .5 .2 .2 0 0 0\n");
    scratch.write_image("masks/images/" + stem + ".jpg", 2, 1);
    scratch.write("masks/masks/" + stem + ".png", "P2\n2 1\n255\n0 0\n");
  }
  scratch.write("boxes/classes.txt", "cat\n");
  scratch.write("poses/data.yaml", "train: images\nnames: [cat]\nkpt_shape: [1, 3]\n");
  for (const char* flags : {"--plugin ssd_mobilenet_v2 --backbone none --data boxes --skip-bad",
                            "--plugin unet_pipe --data masks"}) {
    EXPECT_THAT(error_of("train", words(flags) + words("--out run --max-steps 1")),
                HasSubstr("none of the 2 training samples of the split 'train' has an object"));
  }
  EXPECT_THAT(error_of("train", tiny_poses() + words("--data poses")),
              HasSubstr("'train' has no samples"));
  EXPECT_FALSE(exists("run"));
  const Outcome checked = run("data", words("check boxes"));
  EXPECT_EQ(checked.status, 2);
  EXPECT_THAT(checked.out + checked.err, HasSubstr("nothing to learn"));
}

TEST_F(LabelRuns, AHugeTextFileIsRefusedByItsSize) {
  // Its zeros take no room on the disk. Once read, they would be refused as not being text.
  for (const char* name : {"big.json", "big.yaml"})
    fs::resize_file(scratch.write(name, ""), uintmax_t{5} << 30);
  EXPECT_THAT(error_of("data", words("check big.json")), HasSubstr("at most 4 GiB"));
  EXPECT_THAT(error_of("train", words("--config big.yaml")), HasSubstr("at most 4 GiB"));
}

TEST_F(LabelRuns, ADetectorsFileIsMatchedByNamesAndResultsNameTheirJoints) {
  const std::string data = label_case("joint_order/data");
  succeed("train", tiny_poses() + Strings{"--data", data});
  // The annotations have val_0.png as image 1, and the detector's file has it as 2.
  const auto write_boxes = [&](const std::string& name) {
    scratch.write("boxes.json",
                  fmt::format(R"([{{"image_id": 2, "file_name": "{}", "category_id": 5,
        "category_name": "fish", "bbox": [4, 4, 50, 50], "score": 0.9}}])",
                              name));
  };
  for (const char* name : {"val_0.png", "data/val/val_0.png"}) {
    write_boxes(name);
    succeed("eval", words("--checkpoint run --detector boxes.json --out scored"));
    const Json poses = Json::parse(read("scored/predictions.json"));
    ASSERT_EQ(poses.size(), 1);
    EXPECT_EQ(poses[0]["image_id"], 1);
    EXPECT_EQ(poses[0]["file_name"], "val/val_0.png");
    EXPECT_EQ(poses[0]["keypoint_names"], Json({"head", "belly", "tail"}));

    succeed("predict",
            words("--checkpoint run --detector boxes.json --out found") + Strings{data + "/val"});
    const Json found = Json::parse(read("found/alphapose-results.json"));
    ASSERT_EQ(found.size(), 1);
    EXPECT_EQ(found[0]["image_id"], "val_0.png");
  }
  write_boxes("train/val_0.png");
  EXPECT_THAT(error_of("eval", words("--checkpoint run --detector boxes.json")),
              HasSubstr("boxes for the images train/val_0.png"));
}

TEST_F(LabelRuns, APoseNetworkTrainsOnYolosKeypoints) {
  for (const std::string name : {"train/a", "train/b", "val/c"}) {
    scratch.write_image("data/images/" + name + ".jpg");
    scratch.write("data/labels/" + name + ".txt", "0 .5 .5 .4 .6 .4 .4 2 .6 .7 2\n");
  }
  scratch.write("data/data.yaml",
                "train: images/train\nval: images/val\nnames: [cat]\nkpt_shape: [2, 3]\n");
  EXPECT_THAT(succeed("train", tiny_poses() + words("--data data/data.yaml")).err,
              HasSubstr("Training on 2 samples"));
  EXPECT_EQ(header("run/best.safetensors")["final_layer.bias"]["shape"][0], 2);
}

}  // namespace
}  // namespace toolkit::test
