#include <numbers>

#include "support/host_test.hpp"

namespace toolkit::test {
namespace {

class PosePlanner : public HostTest {
 protected:
  struct Objects {
    double width = 300;
    double height = 100;
    double image_side = 1000;
    double turns = 0;  ///< How much of a full turn their angles cover.
  };

  /// Forty objects, each with a joint at either end.
  static std::vector<Record> surveyed(const Objects& objects) {
    std::vector<Record> samples;
    const auto [width, height, side, turns] = objects;
    for (int i = 0; i < 40; ++i) {
      const double x = 40 * std::cos(2 * std::numbers::pi * turns * i / 40);
      const double y = 40 * std::sin(2 * std::numbers::pi * turns * i / 40);
      samples.push_back({{{"image.shape", tensor({3, side, side}, {3}, at::kLong)},
                          {"boxes", tensor({0, 0, width, height}, {1, 4})},
                          {"keypoints", tensor({50 - x, 50 - y, 1, 50 + x, 50 + y, 1}, {1, 2, 3})}},
                         {}});
    }
    return samples;
  }

  /// Asks twice, as the host does.
  Json plan(const Objects& objects, const std::string& changes = "{}") {
    Json situation = yaml(
        "{given: {}, samples: 400, validation_samples: 40, can_train_detector: true, "
        "description: {classes: [fish], skeleton: {names: [head, tail], annotated_joints: 0, "
        "least_visibility: 1}}, "
        "machine: {device: cpu, threads: 8, memory: 16000000000, bfloat16: true}}");
    situation.update(yaml(changes), true);
    situation["recipe"] = Recipe(situation["given"], registry).tree();
    const Planner planner(session, "pose_planner");
    situation["plugin"] = planner.plan(situation, surveyed(objects))["plugin"];
    const Recipe recipe = Recipe::for_plugin(
        situation["plugin"], overlay(situation["given"], {{"data", {{"path", "d"}}}}), registry);
    situation["recipe"] = recipe.tree();
    situation["description"]["input_size"] = recipe.at("input_size");
    situation["description"] =
        Model(session, recipe.at("model"), situation["description"]).description();
    const Json made = planner.plan(situation, surveyed(objects));
    return overlay(made["recipe"], {{"plugin", made["plugin"]}});
  }
};

TEST_F(PosePlanner, TheCropHasTheObjectsShapeAndIsNoLargerThanTheyOrTheTimeAllow) {
  const Json wide = plan({.width = 400, .height = 100});
  EXPECT_EQ(wide["input_size"], yaml("[160, 320]"));
  EXPECT_EQ(wide["codec.sigma"], 2);
  EXPECT_EQ(plan({.width = 225, .height = 400})["input_size"], yaml("[256, 192]"));
  const Json small = plan({.width = 45, .height = 80});
  EXPECT_EQ(small["input_size"], yaml("[128, 96]"));
  EXPECT_EQ(small["codec.sigma"], 1);
  EXPECT_EQ(plan({.width = 225, .height = 400}, "{budget: 60}")["input_size"], yaml("[128, 96]"));
  EXPECT_FALSE(plan({}, "{given: {input_size: [64, 64]}}").contains("input_size"));
}

TEST_F(PosePlanner, CropsAreMirroredAndTurnedOnlyAsTheLabelsAllow) {
  EXPECT_GT(plan({})["transforms.crop.flip"], 0);
  EXPECT_EQ(plan({}, "{description: {skeleton: {mirrors: false}}}")["transforms.crop.flip"], 0);
  EXPECT_LT(plan({.turns = 0.1})["transforms.crop.degrees"], 45);
  const Json turned = plan({.turns = 1});
  EXPECT_GE(turned["transforms.crop.degrees"], 90);
  EXPECT_EQ(turned["input_size"][0], turned["input_size"][1]);
  EXPECT_EQ(turned["transforms.crop.half_body"], 0);
}

TEST_F(PosePlanner, ADetectorIsTrainedOnlyIfNoneIsAtHandAndTheImagesNeedOne) {
  EXPECT_EQ(plan({})["detector.train"], true);
  EXPECT_EQ(plan({}, "{given: {train: {epochs: 7}}}")["detector.epochs"], 7);
  EXPECT_EQ(plan({}, "{can_train_detector: false}")["detector.train"], false);
  EXPECT_FALSE(plan({}, "{given: {detector: {source: none}}}").contains("detector.train"));
  const Json cropped = plan({.width = 90, .height = 95, .image_side = 100});
  EXPECT_FALSE(cropped.contains("detector.train"));
  EXPECT_EQ(cropped["detector.by_default"], false);

  const auto trains_for = [&](const std::string& name, const std::string& joints) {
    return plan({}, fmt::format("{{description: {{classes: [{}], skeleton: {{names: [{}]}}}}}}",
                                name, joints))["detector.train"];
  };
  const std::string arms = "L_Shoulder, R_Shoulder, L_Elbow, R_Elbow";
  EXPECT_EQ(trains_for("Human", arms), false);
  EXPECT_EQ(trains_for("macaque", arms), true);
  EXPECT_EQ(trains_for("person", "wrist, thumb"), true);
}

TEST_F(PosePlanner, TheStartIsTheBestWhoseWeightsCanBeHad) {
  const auto start = [&](const std::string& changes) {
    const Json made = plan({}, changes);
    return Strings{made["plugin"], made.value("backbone", "the user's")};
  };
  EXPECT_THAT(start("{}"), ElementsAre("vitpose", "hf:facebook/dinov2-small"));
  EXPECT_THAT(start("{unavailable: ['hf:facebook/dinov2-small']}"),
              ElementsAre("simplepose", "hf:timm/resnet50.tv_in1k"));
  EXPECT_THAT(start("{plugin: fastpose, unavailable: ['hf:timm/resnet50.tv_in1k']}"),
              ElementsAre("fastpose", "hf:timm/resnet50.a1_in1k"));
  EXPECT_THAT(start("{plugin: hrnet, unavailable: ['hf:timm/hrnet_w32.ms_in1k']}"),
              ElementsAre("hrnet", "none"));
  EXPECT_THAT(start("{given: {backbone: 'hf:timm/hrnet_w32.ms_in1k'}}"),
              ElementsAre("hrnet", "the user's"));
  EXPECT_EQ(plan({}, "{given: {backbone: 'hf:facebook/dinov2-base'}}")["model.size"], "base");
  EXPECT_FALSE(plan({}, "{given: {backbone: none}}").contains("train.freeze"));
}

}  // namespace
}  // namespace toolkit::test
