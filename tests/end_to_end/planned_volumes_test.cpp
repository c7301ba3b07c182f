#include "support/clinic_files.hpp"
#include "support/command_test.hpp"
#include "support/volume_files.hpp"

namespace toolkit::test {
namespace {

class PlannedVolumes : public CommandTest {
 protected:
  /// A bright block on each side, or their labels. With `reversed`, x is stored from the other end.
  static TestVolume pair_of_blocks(int shift, bool as_labels, bool reversed = false) {
    return {.size = {20, 16, 12},
            .value =
                [=](int stored, int y, int z) {
                  const int x = reversed ? 19 - stored : stored;
                  const bool is_level = y >= 3 + shift && y < 9 + shift && z >= 3 && z < 9;
                  const int side = !is_level ? 0 : x >= 13 && x < 18 ? 1 : x >= 2 && x < 7 ? 2 : 0;
                  return as_labels ? side
                                   : 50 + (side > 0 ? 200 : 0) + (x * 7 + y * 3 + z + shift) % 11;
                },
            .steps = {{{reversed ? -1.0 : 1.0, 0, 0}, {0, 1, 0}, {0, 0, 1.5}}},
            .origin = {reversed ? 19.0 : 0.0, 0, 0}};
  }

  void SetUp() override {
    scratch.write("data/classes.txt", "gland_left\ngland_right\n");
    for (int i = 0; i < 6; ++i) {
      scratch.write(fmt::format("data/images/{}.nii", i),
                    pair_of_blocks(i, false, i % 2 == 1).nifti());
      scratch.write(fmt::format("data/labels/{}.nii", i),
                    pair_of_blocks(i, true, i % 2 == 1).nifti());
    }
  }

  static Strings words(const std::string& text) { return split(text, ' '); }
};

TEST_F(PlannedVolumes, ThePlanIsShownWithItsSpacingPatchStridesAndNormalisation) {
  const Json plan = succeed("data", words("plan data --json")).json();
  EXPECT_EQ(to_text({plan["plugin"], plan["spacing"], plan["patch"], plan["strides"],
                     plan["normalisation"]}),
            R"(["nnunet",[1.5,1.0,1.0],[12,16,20],[[1,1,1],[2,2,2],[1,2,2]],["zscore"]])");
  const Json seed = succeed("data", words("plan data --json --plugin unet_pipe")).json()["recipe"];
  EXPECT_EQ(to_text({seed["model"]["norm"], seed["schedule"]["name"]}), R"(["instance","cosine"])");
  EXPECT_THAT(error_of("data", words("plan data --like monai")),
              HasSubstr("--like must be one of nnunet,"));
}

TEST_F(PlannedVolumes, ARunLearnsBothSidesFromScansInEitherOrientationAndKeepsThemUnderMirroring) {
  succeed("train",
          words("--data data --out run --epochs 2 --set train.epoch_samples=200 --batch-size 2"));
  for (const std::string flags : {"", " --tta"}) {
    const Json scores = succeed("eval", words("--checkpoint run --json" + flags)).json();
    EXPECT_GT(scores["per_class"]["gland_left"]["dice"], 0.9) << flags;
    EXPECT_GT(scores["per_class"]["gland_right"]["dice"], 0.9) << flags;
  }
}

TEST_F(PlannedVolumes, FoldsArePooledAndBecomeOneCheckpointAndAreNotTrainedTwice) {
  const Strings command = words(
      "--data data --out run --folds 2 --epochs 1 --set train.epoch_samples=60 --batch-size 2 "
      "--json");
  const Json result = succeed("train", command).json();
  EXPECT_EQ(result["samples"], 6);
  EXPECT_EQ(split(trim(read("run/cross_validation.csv")), '\n').size(), 7);
  double sum = 0;
  for (const char* fold : {"run/fold_1", "run/fold_2"})
    sum +=
        succeed("eval", {"--checkpoint", fold, "--json"}).json()["metrics"]["dice"].get<double>();
  EXPECT_NEAR(result["metrics"]["dice"], sum / 2, 1e-9);

  succeed("predict", words("--checkpoint run data/images/0.nii --out one --save probabilities"));
  succeed(
      "predict",
      words("--checkpoint run/fold_1 run/fold_2 data/images/0.nii --out two --save probabilities"));
  EXPECT_EQ(read("one/probabilities/0.nii.gz"), read("two/probabilities/0.nii.gz"));
  EXPECT_THAT(succeed("eval", words("--checkpoint run")).err,
              HasSubstr("may have been trained on these samples"));

  const std::string weights = tensor_bytes("run/fold_1/last.safetensors");
  fs::remove_all(scratch / "run/fold_2");
  EXPECT_EQ(succeed("train", command).json()["samples"], 6);
  EXPECT_EQ(tensor_bytes("run/fold_1/last.safetensors"), weights);
  EXPECT_THAT(error_of("train", words("--data data --out run --folds 3")), HasSubstr("data.fold"));
}

TEST_F(PlannedVolumes, PatientsFoldersAreInputsWhateverLabelsLieBesideTheirScans) {
  succeed("train", words("--data data --out run --max-steps 0 --no-eval"));
  const clinic::Scan scan;
  scan.write(scratch, "patients/a/CT");
  scratch.write("patients/a/RS.dcm", scan.rtstruct({{"a", {{1, clinic::around(0, 0, 2, 2)}}}}));
  EXPECT_THAT(
      succeed("predict", words("--checkpoint run patients --out found --save rtstruct,SEG")).out,
      HasSubstr("for 1 file"));
  EXPECT_THAT(listing("found/a"), ElementsAre("CT.nii.gz", "CT.rtstruct.dcm", "CT.seg.dcm"));
}

}  // namespace
}  // namespace toolkit::test
