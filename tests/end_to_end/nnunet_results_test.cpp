// The folders and the expected labels are nnU-Net's own, from tests/parity/compare_nnunet.py.
#include "support/command_test.hpp"
#include "support/volume_files.hpp"
#include "toolkit/embed.hpp"

namespace toolkit::test {
namespace {

class NnUNetResults : public CommandTest {
 protected:
  /// Copies a kind of fixture to here, and returns its results folder.
  std::string take(const std::string& kind) const {
    fs::copy(TOOLKIT_SOURCE_FOLDER "/tests/parity/nnunet_results/" + kind, scratch.path(),
             fs::copy_options::recursive);
    return std::string("nnUNetTrainer__nnUNetPlans__") + (kind == "slices"    ? "2d"
                                                          : kind == "cascade" ? "3d_cascade_fullres"
                                                                              : "3d_fullres");
  }
  Outcome predict(const Strings& checkpoints, const std::string& out,
                  const Strings& flags = {}) const {
    return succeed("predict", Strings{"--checkpoint"} + checkpoints +
                                  Strings{"imagesTs", "--out", out} + flags);
  }
  double least_dice(const std::string& truth, const std::string& predictions) const {
    const Json scores = succeed("eval", {"--metric", "label_scores", "--truth", truth,
                                         "--predictions", predictions, "--json"})
                            .json();
    EXPECT_EQ(scores["per_class"].size(), 3);
    double least = 1;
    for (const Json& own : scores["per_class"]) least = std::min(least, own["dice"].get<double>());
    return least;
  }
  void edit_plans(const std::string& folder, const std::string& pointer, const Json& value) const {
    Json plans = Json::parse(read(folder + "/plans.json"));
    plans[Json::json_pointer(pointer)] = value;
    scratch.write(folder + "/plans.json", to_text(plans));
  }
};

class ResultsFolder : public NnUNetResults, public ::testing::WithParamInterface<std::string> {};

TEST_P(ResultsFolder, PredictsAsNnUNetWithAndWithoutMirroring) {
  const std::string folder = take(GetParam());
  predict({folder}, "ours");
  predict({folder}, "ours_mirrored", {"--tta"});
  EXPECT_GT(least_dice("plain", "ours"), 0.995);
  EXPECT_GT(least_dice("mirrored", "ours_mirrored"), 0.995);
  EXPECT_LT(least_dice("mirrored", "ours"), 0.995);
}
INSTANTIATE_TEST_SUITE_P(NnUNet, ResultsFolder,
                         ::testing::Values("plain", "old_plans", "slices", "regions", "cascade"),
                         [](const auto& each) { return each.param; });

TEST_F(NnUNetResults, NamedFoldsMakeTheFoldersEnsembleAndOtherNetworksJoinByProbabilities) {
  const std::string folder = take("plain");
  predict({folder}, "both");
  predict({folder + "/fold_0", folder + "/fold_1/checkpoint_final.pth"}, "named");
  predict({folder + "/fold_0"}, "first");
  EXPECT_EQ(read("named/case6.nii.gz"), read("both/case6.nii.gz"));
  EXPECT_NE(read("first/case6.nii.gz"), read("both/case6.nii.gz"));

  const std::string slices =
      TOOLKIT_SOURCE_FOLDER "/tests/parity/nnunet_results/slices/nnUNetTrainer__nnUNetPlans__2d";
  std::vector<uint8_t> voxels(size_t{20} * 22 * 6);
  for (size_t i = 0; i < voxels.size(); ++i) voxels[i] = 20 + i / 6 % 22 * 9;
  const auto probabilities = [&](const std::string& checkpoint, Strings settings) {
    settings.emplace_back("codec.probabilities=true");
    const tk::Prediction found = tk::Network({.checkpoint = checkpoint, .settings = settings})
                                     .predict(tk::Input::volume(voxels.data(), {1, 20, 22, 6}));
    const auto values = found.values<float>("probabilities");
    EXPECT_EQ(found.values<uint8_t>("mask").size(), voxels.size());
    return std::vector<double>(values.begin(), values.end());
  };
  std::vector<double> mean = probabilities(scratch / folder, {});
  std::ranges::transform(mean, probabilities(slices, {}), mean.begin(),
                         [](double a, double b) { return (a + b) / 2; });
  EXPECT_THAT(probabilities(scratch / folder, {"checkpoint=" + slices}),
              Pointwise(DoubleNear(1e-5), mean));
}

TEST_F(NnUNetResults, ACohortGetsItsVolumesProbabilitiesAndScoresAsFiles) {
  predict({take("plain")}, "ours", {"--save", "csv,probabilities", "--largest-component"});
  const Strings lines = split(trim(read("ours/volumes.csv")), '\n');
  ASSERT_EQ(lines.size(), 4);
  const Strings cells = split(lines[1], ',');
  EXPECT_EQ(cells[0] + " " + cells[1], "case6 shell");
  EXPECT_NEAR(std::stod(cells[3]), std::stod(cells[2]) * 1.3 * 0.99 * 4.8 / 1000, 1e-3);
  // A NIfTI header's dimensions: four of them, and the last has the background and three classes.
  EXPECT_EQ(
      scratch.shell(
          "zcat ours/probabilities/case6.nii.gz | od -An -td2 -j40 -N10 | awk '{print $1, $5}'"),
      "4 4\n");

  const Strings scoring =
      split("--metric label_scores --truth plain --predictions plain --csv scores.csv", ' ');
  succeed("eval", scoring);
  EXPECT_THAT(read("scores.csv"), AllOf(HasSubstr("name,dice,hd95,surface_dice,dice/class_1,"),
                                        HasSubstr("case6.nii.gz,1.0,0.0,1.0,")));
  EXPECT_THAT(error_of("eval", scoring), HasSubstr("--csv would replace it"));
}

TEST_F(NnUNetResults, ItIsScoredExportedAndFineTunedWithItsOwnPreparation) {
  const std::string folder = take("regions");
  fs::copy(scratch / (folder + "/dataset.json"), scratch / "dataset.json");
  scratch.shell("cp -r plain labelsTs; cp -r imagesTs imagesTr; cp -r plain labelsTr");
  const Json scores =
      succeed("eval", {"--checkpoint", folder, "--data", ".", "--split", "test", "--json"}).json();
  for (const char* region : {"whole", "inner", "spot"})
    EXPECT_GT(scores["per_class"][region]["dice"], 0.995) << region;
  succeed("export", {"--checkpoint", folder, "--out", "a.onnx"});

  succeed("train",
          split("--data . --out run --max-steps 0 --no-eval --set data.val_split=none --weights " +
                    folder,
                ' '));
  predict({"run"}, "tuned");
  EXPECT_GT(least_dice("plain", "tuned"), 0.995);
}

TEST_F(NnUNetResults, FineTuningKeepsTheOrderOfPreparationAndTakesOtherChannelsAndModalities) {
  const std::string folder = take("regions");
  const TestVolume ct{.size = {16, 16, 16},
                      .value = [](int x, int /*y*/, int /*z*/) { return x < 8 ? -1000 : 40; }};
  scratch.write("data/images/a.nii", ct.nifti());
  scratch.write(
      "data/labels/a.nii",
      TestVolume{.size = ct.size, .value = [](int x, int /*y*/, int /*z*/) { return x / 8; }}
          .nifti());
  succeed("train",
          split("--data data --out run --max-steps 1 --set data.val_split=none --weights " + folder,
                ' '));
  const Json recipe =
      Json::parse(to_display(header("run/last.safetensors")["__metadata__"]["toolkit.recipe"]));
  const Strings order = names_of(recipe["transforms"]);
  EXPECT_THAT(std::span(order).first(4),
              ElementsAre("reorient", "crop_nonzero", "intensity", "resample"));
  EXPECT_THAT(succeed("predict", {"--checkpoint", "run", "data/images", "--out", "found"}).err,
              Not(HasSubstr("trained on MR")));
}

TEST_F(NnUNetResults, WhatTheToolkitCannotReproduceIsRefusedByName) {
  const std::string folder = take("cascade");
  const auto refused = [&](const std::string& checkpoint) {
    return error_of("predict", {"--checkpoint", checkpoint, "imagesTs", "--out", "o"});
  };
  EXPECT_THAT(refused("."), HasSubstr("name one of the networks in it"));
  const std::string plans = read(folder + "/plans.json");
  const std::string own = "/configurations/3d_fullres/";
  for (const auto& [pointer, value] :
       {std::pair<std::string, std::string>("/trainer_name", "nnUNet_Primus_S_Trainer"),
        {own + "architecture/network_class_name", "Mamba"},
        {own + "preprocessor_name", "MyPreprocessor"},
        {own + "normalization_schemes/0", "MyNormalization"},
        {own + "resampling_fn_data", "resample_torch_fornnunet"}}) {
    edit_plans(folder, pointer, value);
    EXPECT_THAT(refused(folder), HasSubstr("'" + value + "'"));
    scratch.write(folder + "/plans.json", plans);
  }
  edit_plans(folder, own + "normalization_schemes/-", "NoNormalization");
  EXPECT_THAT(refused(folder), HasSubstr("dataset.json lists 2, but plans.json is for 3"));
  scratch.write(folder + "/plans.json", plans);
  fs::remove_all(scratch / "nnUNetTrainer__nnUNetPlans__3d_lowres");
  EXPECT_THAT(refused(folder), HasSubstr("needs the first beside it"));
}

}  // namespace
}  // namespace toolkit::test
