#include <ATen/ops/cat.h>

#include "host/infer/map_back.hpp"
#include "support/volume_test.hpp"

namespace toolkit::test {
namespace {

class Poses : public MaskTest {
 protected:
  Record crop(const Record& source, const std::string& options, int64_t draw = -1) {
    return Transform(session, yaml("{use: pose_crop, " + options + "}"), task)
        .apply(source, StepContext{.training = draw >= 0} / draw)
        .at(0);
  }
  Codec codec(const std::string& options = "") {
    return {session, yaml("{use: heatmaps, " + options + "}"), task};
  }

  /// In an image whose pixel (x, y) is (x, y, 200), joint j is at pixel (60 + 3 j, 40 + 7 j).
  static Record person() {
    Record sample = boxes_sample(200, 220, {50, 30, 121, 191}, {0});
    Numbers joints;
    for (int j = 0; j < 17; ++j) joints.insert(joints.end(), {60.5 + 3 * j, 40.5 + 7 * j, 1});
    sample.set({"keypoints", tensor(joints, {1, 17, 3}), TK_ROLE_KEYPOINTS});
    return sample;
  }
  /// Copies of that person, each moved to the right and with one score for all joints.
  static Record crowd(const Numbers& shifts, const Numbers& scores) {
    const int64_t count = std::ssize(shifts);
    const at::Tensor joints = field(person(), "keypoints").repeat({count, 1, 1});
    joints.select(2, 0).add_(tensor(shifts, {count, 1}));
    joints.select(2, 2).copy_(tensor(scores, {count, 1}));
    return {{{"keypoints", joints},
             {"boxes", field(person(), "boxes").repeat({count, 1})},
             {"areas", tensor(Numbers(count, 30000), {count})},
             {"scores", tensor(Numbers(count, 0.5), {count})}},
            {}};
  }

  const Json task =
      Model(session, {{"use", "simplepose"}}, yaml("input_size: [256, 192]")).description();
};

TEST_F(Poses, TheCropIsTheBoxGrownToTheInputsShapeAndByAQuarter) {
  // The box's pixels run from (50, 30) to (120, 190), so the crop is 150 x 200 about (85, 110).
  const Record sample = crop(person(), "");
  EXPECT_THAT(numbers(field(sample, "image").select(2, 96).select(1, 128)), Near({85, 110, 200}));
  EXPECT_THAT(numbers(field(sample, "keypoints")[0][0]),
              Near({96.5 - 25 * 1.28, 128.5 - 70 * 1.28, 1}, 1e-4));
  EXPECT_THAT(numbers(sample, "areas"), Near({30000}, 1e-6));
}

TEST_F(Poses, UnderEveryAugmentationAJointStaysOnItsPixelAndMirroringSwapsSides) {
  int mirrored = 0;
  for (int64_t draw = 0; draw < 60; ++draw) {
    const Record sample = crop(person(), "half_body: 0.5, jitter: true", draw);
    const bool is_mirror = field(sample, "to_source").det().item<double>() < 0;
    mirrored += is_mirror ? 1 : 0;
    const Numbers at = numbers(field(sample, "keypoints")[0][is_mirror ? 10 : 9]);
    if (std::min(at[0], at[1]) < 0 || at[0] >= 192 || at[1] >= 256) continue;
    EXPECT_THAT(numbers(field(sample, "image")
                            .select(2, static_cast<int64_t>(at[0]))
                            .select(1, static_cast<int64_t>(at[1]))),
                Near({87, 103, 200}, 1));
  }
  EXPECT_NEAR(mirrored, 30, 12);
  for (int64_t draw = 0; draw < 10; ++draw)
    EXPECT_EQ(numbers(crop(person(), "flip: 0, degrees: 0, scale: 0", draw), "image"),
              numbers(crop(person(), ""), "image"));
}

TEST_F(Poses, AnUnbiasedCropHasTheCentresOfItsOuterPixelsOnTheWindowsEdges) {
  // The box is 71 x 161 about (85.5, 110.5), so the window is 150.9375 x 201.25.
  const Record sample = crop(person(), "unbiased: true");
  const auto pixel = [&](int64_t x, int64_t y) {
    return numbers(field(sample, "image").select(2, x).select(1, y));
  };
  EXPECT_THAT(pixel(0, 0), Near({10, 10, 200}));
  EXPECT_THAT(pixel(191, 255), Near({161, 211, 200}));
  EXPECT_THAT(numbers(field(sample, "keypoints")[0][0]),
              Near({96 - 25.5 * 191 / 150.9375, 128 - 70.5 * 255 / 201.25, 1}, 1e-4));
}

TEST_F(Poses, DarkFindsUnbiasedTargetsBetweenTheCellsWithTheFlipTestToo) {
  const Codec dark = codec("unbiased: true, refinement: dark");
  const Record sample = dark.encode(crop(person(), "unbiased: true"), {});
  const Record mirror =
      dark.encode(crop(person(), "unbiased: true, flip: 1, degrees: 0, scale: 0", 0), {});
  Record outputs{{{"maps", field(sample, "heatmaps")}}, {}};
  const auto places = [](const Record& record) {
    return numbers(field(record, "keypoints").slice(2, 0, 2));
  };
  EXPECT_THAT(places(dark.decode(sample, outputs)), Near(places(sample), 0.01));
  outputs.set({"maps.mirrored", field(mirror, "heatmaps")});
  EXPECT_THAT(places(dark.decode(sample, outputs)), Near(places(sample), 0.01));
  // Flat maps, above the floor and below it, have no top to step to.
  for (const double level : {0.5, -1.0}) {
    const Record flat{{{"maps", field(sample, "heatmaps").mul(0).add(level)}}, {}};
    EXPECT_TRUE(field(dark.decode(sample, flat), "keypoints").isfinite().all().item<bool>());
  }
}

TEST_F(Poses, HalfBodyCropsTakeEachHalfEquallyOften) {
  int upper = 0;
  for (int64_t draw = 0; draw < 300; ++draw) {
    const Record sample = crop(person(), "half_body: 1, flip: 0, degrees: 0, scale: 0", draw);
    const auto y = field(sample, "to_source")
                       .mv(tensor({96.5, 128.5, 1}, {3}, at::kDouble))[1]
                       .item<double>() -
                   0.5;
    EXPECT_NEAR(y, y < 100 ? 75 : 134.5, 1e-6);
    upper += y < 100 ? 1 : 0;
  }
  EXPECT_NEAR(upper, 150, 28);
}

TEST_F(Poses, TargetsAreGaussiansOfThirteenCellsAndTheLossKeepsMaskedJointsInItsDivisor) {
  Record sample = crop(person(), "");
  field(sample, "keypoints")[0].slice(0, 0, 3).copy_(
      tensor({42.5, 81.5, 1, 9, 9, 0, 230, 9, 1}, {3, 3}));
  sample = codec().encode(sample, {});
  const at::Tensor maps = field(sample, "heatmaps");
  EXPECT_THAT(numbers(maps[0][20].slice(0, 11, 19, 2)),
              Near({1, std::exp(-0.5), std::exp(-2), std::exp(-4.5)}));
  EXPECT_EQ(maps[0].gt(0).sum().item<int>(), 169);
  EXPECT_THAT(numbers(field(sample, "joint_weights").slice(0, 0, 4)), Near({1, 0, 0, 1}));

  const Record batch{{{"heatmaps", maps.unsqueeze(0)},
                      {"joint_weights", field(sample, "joint_weights").unsqueeze(0)}},
                     {}};
  const Loss loss(session, {{"use", "heatmap_mse"}}, task);
  EXPECT_THAT(numbers(loss.sum({{{"maps", maps.add(1).unsqueeze(0)}}, {}}, batch, {}), "mse"),
              Near({0.5 * 15 / 17}));
  const at::Tensor one_wrong = maps.clone();
  one_wrong[0].copy_(maps[0].roll(3, 1));
  EXPECT_THAT(numbers(loss.measure({{{"maps", one_wrong.unsqueeze(0)}}, {}}, batch), "acc"),
              Near({14.0 / 15}));
}

TEST_F(Poses, IntegralRegressionsGradientIsTwoOnEitherSideOfTheMean) {
  const at::Tensor maps =
      tensor({0.4, 0.1, 0.1, 0.4}, {1, 1, 1, 4}).requires_grad_();  // Its mean is 1.5.
  const Record batch{{{"joint_cells", tensor({0.4, 0, 1}, {1, 1, 3})},
                      {"joint_norm", tensor({2}, {1, 1}, at::kByte)}},
                     {}};
  const at::Tensor sum = field(
      Loss(session, {{"use", "integral_l1"}}, task).sum({{{"maps", maps}}, {}}, batch, {}), "l1");
  EXPECT_NEAR(sum.item<double>(), 1.1 / 4, 1e-6);
  sum.backward();
  EXPECT_THAT(numbers(maps.grad()), Near({-0.5, -0.5, 0.5, 0.5}));
}

TEST_F(Poses, OksNmsRescoresAndDropsOnlyNearCopies) {
  const Record kept = codec("oks_nms: true").refine(crowd({0, 1, 60}, {0.6, 0.8, 0.4}));
  EXPECT_THAT(numbers(field(kept, "keypoints").select(1, 0).select(1, 0)), Near({61.5, 120.5}));
  EXPECT_THAT(numbers(kept, "scores"), Near({(0.5 + 2.25 * 0.8) * 0.8, (0.5 + 2.25 * 0.4) * 0.4}));
  EXPECT_THAT(numbers(codec().refine(crowd({0, 1}, {0.6, 0.8})), "scores"), Near({1.85, 2.3}));
}

TEST_F(Poses, ParametricNmsMergesAClusterByScoreAndDropsAFaintOne) {
  const Record kept =
      codec("parametric_nms: true, oks_nms: true").refine(crowd({0, 6, 60}, {0.4, 0.8, 0.2}));
  EXPECT_THAT(numbers(field(kept, "keypoints").select(1, 0)), Near({64.5, 40.5, 0.8 / 1.2}));
  EXPECT_THAT(numbers(kept, "scores"), Near({0.5 + 2.25 * 0.8 / 1.2}));
}

TEST_F(Poses, TheMetricGivesTheTenFiguresOfPycocotools) {
  SKIP_WITHOUT_REAL_DATA();
  const Json scores = Metric(session, {{"use", "coco_keypoints"}}, Json::object())
                          .score_files(real_data("coco/eval/example_coco_val.json"),
                                       real_data("coco/eval/example_coco_preds.json"));
  Numbers found;
  for (const char* name : {"AP", "AP50", "AP75", "APm", "APl", "AR", "AR50", "AR75", "ARm", "ARl"})
    found.push_back(scores[name]);
  EXPECT_THAT(
      found,
      Near({.860890, .993145, .910891, .775578, .937252, .875, 1, .916667, .78, .942857}, 1e-6));
}

TEST_F(Poses, APersonIsHeldAgainstTheNearestPredictionForTheReport) {
  const Metric metric(session, {{"use", "coco_keypoints"}}, task);
  const at::Tensor joints = field(person(), "keypoints");
  joints[0].select(1, 2).slice(0, 1).zero_();  // Only the nose is labelled, whose sigma is 0.026.
  const Record tally =
      metric.tally({{{"truth.keypoints", joints}, {"truth.areas", tensor({10000}, {1})}}, {}},
                   crowd({30, 4}, {0.9, 0.5}));
  const double similarity = std::exp(-4.0 * 4 / (2 * 10000 * std::pow(2 * 0.026, 2)));
  EXPECT_NEAR(metric.score_sample(tally)["OKS"], similarity, 1e-6);
  const Json rows = metric.review({tally})["tables"][0]["rows"];
  EXPECT_EQ(rows[0][0], "nose");
  EXPECT_NEAR(rows[0][2], similarity, 1e-6);
  EXPECT_EQ(rows[0][3], 4);
  EXPECT_EQ(rows[1], yaml("[left_eye, 0]"));
}

TEST_F(Poses, TheTruthSurvivesCroppingEncodingAFlipTestAndMappingBack) {
  SKIP_WITHOUT_REAL_DATA();
  const auto dataset = open("use: coco_poses", real_data("coco"));
  EXPECT_EQ(dataset->size("train"), 106);
  const Transform cut(session, {{"use", "pose_crop"}}, task);
  const Codec maps = codec();
  const Metric metric(session, {{"use", "coco_keypoints"}}, task);
  const at::Tensor other_side =
      tensor({0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 14, 13, 16, 15}, {17}, at::kLong);
  std::vector<Record> tallies;
  for (int64_t i = 0; i < dataset->size("val"); ++i) {
    const Record source = dataset->get("val", i);
    Record all;
    for (const Record& sample : cut.apply(source, {})) {
      Record mirror = sample;
      const at::Tensor joints = field(sample, "keypoints").index_select(1, other_side);
      joints.select(2, 0).neg_().add_(192);
      mirror.set({"keypoints", joints});
      const Record outputs{{{"maps", field(maps.encode(sample, {}), "heatmaps")},
                            {"maps.mirrored", field(maps.encode(mirror, {}), "heatmaps")}},
                           {}};
      for (Field found : map_back(maps.decode(sample, outputs), sample, source).fields) {
        if (all.find(found.name) != nullptr)
          found.tensor = at::cat({field(all, found.name), found.tensor});
        all.set(found);
      }
    }
    tallies.push_back(metric.tally(source, maps.refine(all)));
  }
  EXPECT_GE(metric.summarize(tallies)["AP"], 0.975);
}

}  // namespace
}  // namespace toolkit::test
