#include "support/volume_test.hpp"

namespace toolkit::test {
namespace {

class UNetPlanner : public VolumeTest {
 protected:
  /// A class's voxels, and its centre as shares of x, y and z.
  struct Organ {
    std::string name;
    double voxels;
    Triple center{0.5, 0.5, 0.5};
  };

  /// As the host surveys a scan. Both lists are z, y, x.
  static Record surveyed(const Numbers& spacing, const Numbers& shape,
                         const std::vector<Organ>& organs) {
    const at::Tensor moments = at::zeros({256, 5}, at::kLong);
    for (int64_t k = 0; k < std::ssize(organs); ++k) {
      const auto& [name, voxels, center] = organs[k];
      moments[k + 1].copy_(
          tensor({1, 0, center[0] * shape[2], center[1] * shape[1], center[2] * shape[0]}, {5})
              .mul(voxels));
    }
    return {
        {{"image.shape", tensor({1, shape[0], shape[1], shape[2]}, {4}, at::kLong)},
         {"mask.moments", moments},
         {"to_world", tensor({spacing[2], spacing[1], spacing[0], 1}, {4}, at::kDouble).diag()}},
        {}};
  }

  Json plan_for(const std::vector<Record>& samples, const std::vector<Organ>& organs,
                const Json& changes) {
    Json situation = yaml(
        "{plugin: nnunet, given: {}, budget: 3600, samples: 40, validation_samples: 4, "
        "description: {axes: 3, channels: 1}, "
        "machine: {device: cpu, threads: 2, memory: 16000000000, bfloat16: true}}");
    for (const Organ& organ : organs) situation["description"]["classes"].push_back(organ.name);
    situation.update(changes, true);
    situation["recipe"] =
        Recipe::for_plugin("nnunet", overlay(situation["given"], {{"data", {{"path", "d"}}}}),
                           registry)
            .tree();
    return Planner(session, "unet_planner").plan(situation, samples);
  }

  Json plan_for_body(const std::vector<Organ>& organs, const std::string& changes = "{}") {
    return plan_for(std::vector(3, surveyed({1.5, 0.8, 0.8}, {300, 512, 512}, organs)), organs,
                    yaml(changes));
  }

  static double voxels_of(const Json& plan) {
    return static_cast<double>(c10::multiply_integers(plan["summary"]["patch"].get<Sizes>()));
  }
};

TEST_F(UNetPlanner, LikeNnUNetGivesItsPlansForRandomFingerprintsAndEveryPreset) {
  const Json figures =
      Json::parse(read_text(TOOLKIT_SOURCE_FOLDER "/tests/parity/nnunet_plans.json"));
  ASSERT_EQ(figures.size(), 30);
  for (const Json& figure : figures) {
    SCOPED_TRACE(to_text(figure));
    const std::vector<Organ> organs(figure["classes"].get<size_t>(), {"a", 1});
    std::vector<Record> samples;
    for (const Json& one : figure["cases"]) samples.push_back(surveyed(one[0], one[1], organs));
    const Json plan = plan_for(samples, organs, {{"given", {{"like", figure["like"]}}}});
    const Json& keys = plan["recipe"];
    EXPECT_EQ(Json({{"patch", plan["summary"]["patch"]},
                    {"batch_size", keys["train.batch_size"]},
                    {"strides", plan["summary"]["strides"]},
                    {"kernels", keys["model.kernels"]},
                    {"features", keys["model.features"]},
                    {"batch_dice", keys["loss.batch_dice"]}}),
              figure["plan"]);
    EXPECT_THAT(plan["summary"]["spacing"].get<Numbers>(), Near(figure["spacing"], 1e-6));
  }
}

TEST_F(UNetPlanner, LeftAndRightAreMirroredOnlyIfTheLabelsStayTrue) {
  const auto mirroring = [&](const std::vector<Organ>& organs) {
    const Json keys = plan_for_body(organs)["recipe"];
    return to_text({keys["transforms.flip.horizontal"], member(keys, "transforms.flip.swap"),
                    member(keys, "eval.mirror_order")});
  };
  const Organ spine{"spine", 9e4};
  const Triple left{0.7, 0.5, 0.5};
  const Triple right{0.3, 0.5, 0.5};
  EXPECT_EQ(mirroring({spine, {"L1", 9e4}}), "[0,null,null]");
  EXPECT_EQ(mirroring({spine, {"lesion", 9e4}}), "[0.5,null,null]");
  for (const auto& [a, b] : {std::pair("LeftParotid", "RightParotid"),
                             {"Kidney_L", "kidney r"},
                             {"leftlung", "rightlung"}})
    EXPECT_EQ(mirroring({{a, 9e4, left}, spine, {b, 8e4, right}}), "[0.5,[1,3],[0,3,2,1]]") << a;
  EXPECT_EQ(mirroring({{"class_1", 9e4, left}, {"class_2", 9e4, right}}), "[0,null,null]");
  EXPECT_EQ(mirroring({spine, {"liver", 9e5, right}}), "[0,null,null]");
  EXPECT_EQ(mirroring({{"left ventricle", 9e4, {0.6, 0.6, 0.5}},
                       {"right ventricle", 9e4, {0.5, 0.4, 0.5}}}),
            "[0,null,null]");
}

TEST_F(UNetPlanner, ThePatchGrowsWithTimeAndMemoryAndSmallClassesKeepTheSpacingFine) {
  const std::vector<Organ> liver{{"liver", 2e6}};
  const Json brief = plan_for_body(liver);
  const Json on_gpu =
      plan_for_body(liver, "{budget: 86400, machine: {device: gpu, memory: 40000000000}}");
  const Json small_gpu =
      plan_for_body(liver, "{budget: 86400, machine: {device: gpu, memory: 4000000000}}");
  EXPECT_LT(voxels_of(brief), voxels_of(small_gpu));
  EXPECT_LT(voxels_of(small_gpu), voxels_of(on_gpu));
  EXPECT_EQ(brief["recipe"]["model.features"][0], 16);
  EXPECT_EQ(on_gpu["recipe"]["model.features"][0], 32);
  EXPECT_GT(brief["summary"]["spacing"][1], 2);
  EXPECT_THAT(plan_for_body({{"nerve", 300}})["summary"]["spacing"].get<Numbers>(),
              Near({1.5, 0.8, 0.8}));
  // Many windows would leave no time for training.
  EXPECT_EQ(brief["recipe"]["eval.training_overlap"], 0);
}

TEST_F(UNetPlanner, TheNetworkIsPlannedAroundTheUsersPatchAndSpacing) {
  const Json plan = plan_for_body(
      {{"liver", 2e6}},
      "given: {transforms: {patches: {size: [8, 64, 64]}, resample: {spacing: [5, 1, 1]}}}");
  EXPECT_EQ(to_text(plan["summary"]["strides"]), "[[1,1,1],[1,2,2],[1,2,2],[2,2,2],[1,2,2]]");
  EXPECT_EQ(plan["recipe"]["transforms.patches.in_plane"], true);
}

}  // namespace
}  // namespace toolkit::test
