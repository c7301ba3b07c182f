#include "support/scaling_test.hpp"

namespace toolkit::test {
namespace {

class VitPoseRuns : public ScalingTest {
 protected:
  /// Two layers on crops of 32 x 32.
  const std::string tiny =
      "--plugin vitpose --threads 1 --backbone none --set input_size=32,32 --set model.width=32 "
      "--set model.layers=2 --set model.heads=2 --batch-size 2 ";

  /// YOLO's labels of a fish with three joints in each of four images.
  void write_fish() const {
    for (const char* split : {"train", "val"}) {
      for (int i = 0; i < 4; ++i) {
        scratch.write_image(fmt::format("fish/images/{}/{}.png", split, i),
                            100 + i + 4 * (*split == 'v'));
        scratch.write(fmt::format("fish/labels/{}/{}.txt", split, i),
                      "0 0.5 0.5 0.6 0.6 0.3 0.5 2 0.6 0.3 2 0.6 0.7 2\n");
      }
    }
    scratch.write("fish/data.yaml",
                  "{train: images/train, val: images/val, names: [fish], kpt_shape: [3, 3], "
                  "kpt_names: {0: [snout, left_fin, right_fin]}}");
  }
};

TEST_F(VitPoseRuns, WithDropPathAndLayerDecayARunResumesExactly) {
  const std::string flags = tiny +
                            "--set dataset.train=6 --set dataset.val=2 --epochs 2 --set "
                            "model.drop_path=0.5 --set optimizer.layer_decay=0.5 ";
  train(flags, "whole");
  train(flags + "--max-steps 4", "broken");
  succeed("train", words("--resume broken"));
  EXPECT_TRUE(tensor_bytes("broken/last.safetensors") == tensor_bytes("whole/last.safetensors"));
}

TEST_F(VitPoseRuns, EachLayersRateIsAShareOfTheNextOnes) {
  // Adam's first step moves each weight by its rate.
  const std::string flags =
      tiny +
      "--no-eval --lr 0.01 --set optimizer.layer_decay=0.5 --set optimizer.eps=1e-20 "
      "--set optimizer.weight_decay=0 --set schedule.warmup_epochs=0 ";
  train(flags + "--max-steps 0", "before");
  train(flags + "--max-steps 1", "after");
  const Values before = model_values("before");
  const Values after = model_values("after");
  for (const auto& [name, rate] : {std::pair("head.conv.bias", 0.01),
                                   {"backbone.layernorm.weight", 0.01},
                                   {"backbone.encoder.layer.1.mlp.fc1.weight", 0.005},
                                   {"backbone.encoder.layer.0.norm1.bias", 0.0025},
                                   {"backbone.embeddings.position_embeddings", 0.00125}})
    EXPECT_NEAR(std::abs(after.at(name)[0] - before.at(name)[0]), rate, 1e-5) << name;
}

TEST_F(VitPoseRuns, FineTuningOnOtherJointsKeepsAllButTheirMaps) {
  train(tiny + "--no-eval --max-steps 1", "figures");
  write_fish();
  train(
      "--plugin vitpose --no-plan --threads 1 --backbone none --weights figures --data fish "
      "--max-steps 0 --no-eval",
      "run");
  const Values before = model_values("figures");
  const Values after = model_values("run");
  EXPECT_EQ(after.at("head.conv.bias").size(), 3);
  for (const auto& [name, tensor] : after)
    EXPECT_EQ(tensor == before.at(name), !name.starts_with("head.conv.")) << name;
}

}  // namespace
}  // namespace toolkit::test
