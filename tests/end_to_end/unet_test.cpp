#include "host/base/yaml.hpp"
#include "support/command_test.hpp"
#include "support/volume_files.hpp"

namespace toolkit::test {
namespace {

class UNetRuns : public CommandTest {
 protected:
  static Strings flags(const std::string& text) { return split(text, ' '); }
  static Strings small(const std::string& more) {
    return flags("--plugin unet_pipe --threads 2 --n_feat 8 --set model.depth=1 " + more);
  }
  Json config(const std::string& more) const {
    return parse_yaml(
        succeed("train", flags("--plugin unet_pipe --data d --print-config " + more)).out,
        "the output");
  }
  /// Two slabs whose places depend on `shift`, as labels or as an image of them.
  static TestVolume slabs(int shift, int gain) {
    return {.size = {18 + shift, 14, 9},
            .value =
                [=](int x, int y, int /*z*/) {
                  return gain * (y < 3 + shift ? 1 : x > 10 ? 2 : 0);
                },
            .steps = {{{0, 0.96, 0.28}, {-1, 0, 0}, {0, 0.56, -1.92}}},
            .origin = {5, -7, 11}};
  }
};

TEST_F(UNetRuns, TheScriptsFlagsMeanTheSameAsOursAndTheDefaultsAreItsOwn) {
  EXPECT_EQ(
      config("--n_feat 64 --crop_size 64,64,32 --bs 4 --ep 3 --optimizer Momentum --pretrain w"),
      config("--set model.n_feat=64 --set transforms.patches.size=64,64,32 --set "
             "train.one_source=true "
             "--batch-size 4 --epochs 3 --set optimizer.name=sgd --weights w"));
  EXPECT_EQ(
      config("--crop_size -1,-1,-1 --n_feat=32 --bs 1 --ep 150 --lr 5e-4 --optimizer RMSprop"),
      config("--epochs 150"));
  EXPECT_THAT(error_of("train", small("--optimizer adam")), HasSubstr("rmsprop, momentum"));
}

TEST_F(UNetRuns, PhasesChangeTheCropsWithinOneRunWhichResumesExactly) {
  scratch.write(
      "run.yaml",
      "{dataset: {train: 4, val: 1, size: 16}, eval: {every: 1}, log: {every: 1},\n"
      " train: {epochs: 3, batch_size: 3, one_source: true}, transforms: {patches: {size: 8}},\n"
      " phases: {whole: {after: 1, train: {batch_size: 2, one_source: false},\n"
      "                  transforms: {patches: {size: -1}}}}}");
  EXPECT_THAT(succeed("train", small("--config run.yaml --out whole")).err,
              HasSubstr("Phase 'whole', from epoch 2"));
  Strings steps;
  for (const Json& step : events("whole", "step"))
    steps.push_back(to_text(step["epoch"]) + ":" + to_text(step["samples"]));
  EXPECT_EQ(join(steps, " "), "1:3 1:3 1:3 1:3 2:2 2:2 3:2 3:2");

  succeed("train", small("--config run.yaml --out broken --max-steps 3 --set data.cache=0"));
  succeed("train", flags("--resume broken --max-steps 5"));
  succeed("train", flags("--resume broken"));
  EXPECT_TRUE(tensor_bytes("broken/last.safetensors") == tensor_bytes("whole/last.safetensors"));

  for (const auto& [name, file] : {std::pair{"ball", "1-ball"}, {"box", "2-box"}}) {
    Json best = 0;
    for (const Json& eval : events("whole", "eval"))
      best = std::max(best, eval["per_class"][name]["dice"]);
    const std::string path = fmt::format("whole/best_per_class/{}.safetensors", file);
    EXPECT_EQ(succeed("eval", flags("--json --threads 2 --checkpoint " + path))
                  .json()["per_class"][name]["dice"],
              best);
  }
}

TEST_F(UNetRuns, ObliqueVolumesAreLearntAndComeBackOnTheirOwnGridsInTheirOwnFormats) {
  for (int i = 0; i < 4; ++i) {
    scratch.write(fmt::format("data/images/c{}.nii", i), slabs(i, 100).nifti());
    scratch.write(fmt::format("data/labels/c{}.nrrd", i), slabs(i, 1).nrrd());
  }
  succeed("train", small("--data data --out run --ep 60 --bs 3 --lr 0.01 --set optimizer.name=adam "
                         "--set transforms.patches.warp=0 "
                         "--set eval.every=0 --set checkpoint.every=0"));
  scratch.write_image("new/preview.png");
  scratch.write("new/a.nrrd", slabs(1, 100).nrrd());
  scratch.write("new/b.nii", slabs(2, 100).nifti());
  for (int z = 0; z < 9; ++z) scratch.write(fmt::format("new/c/{}", z), slabs(3, 100).dicom(z));
  for (const auto& [name, shift] : {std::pair{"a", 1}, {"b", 2}, {"c", 3}})
    scratch.write(fmt::format("truth/{}.nrrd", name), slabs(shift, 1).nrrd());

  for (const std::string more : {"--overlay", "--window 12,16,12 --overlap 0.5"}) {
    const Outcome outcome = succeed("predict", flags("--checkpoint run new --out found " + more));
    EXPECT_THAT(outcome.err + outcome.out, Not(HasSubstr("SECRET")));
    // Scoring refuses a prediction that is not on its truth's grid.
    const Json scores =
        succeed("eval", flags("--metric label_scores --truth truth --predictions found --json"))
            .json();
    EXPECT_GT(scores["metrics"]["dice"], 0.9) << more;
  }
  EXPECT_THAT(listing("found"),
              ElementsAre(".toolkit-results", "a.nrrd", "b.nii", "c.nii.gz", "overlays"));
  EXPECT_THAT(listing("found/overlays"), ElementsAre("a.jpg", "b.jpg", "c.jpg"));
  scratch.write_image("flat.png");
  EXPECT_THAT(error_of("predict", flags("--checkpoint run flat.png --out found")),
              HasSubstr("it is 2D, but the network is 3D"));
}

TEST_F(UNetRuns, TheBestDistanceIsTheLowest) {
  succeed(
      "train",
      small(
          "--out run --ep 4 --eval-every 1 --lr 0.01 --set dataset.size=16 --set dataset.train=16 "
          "--set eval.select=hd95 --set eval.best_per_class=hd95"));
  Json lowest = 1e9;
  for (const Json& eval : events("run", "eval")) lowest = std::min(lowest, eval["metrics"]["hd95"]);
  EXPECT_LT(lowest, events("run", "eval").at(0)["metrics"]["hd95"]);
  EXPECT_EQ(succeed("eval", flags("--json --threads 2 --checkpoint run")).json()["metrics"]["hd95"],
            lowest);
}

TEST_F(UNetRuns, AResumedRunPreparesItsDataAsItBeganTo) {
  const auto write_cases = [&](double thickness) {
    for (const char* file : {"images/a", "images/b", "labels/a", "labels/b"}) {
      TestVolume volume = slabs(0, 1);
      volume.steps = {{{1, 0, 0}, {0, 1, 0}, {0, 0, thickness}}};
      scratch.write(fmt::format("data/{}.nrrd", file), volume.nrrd());
    }
  };
  write_cases(2);
  succeed("train", small("--data data --out run --ep 2 --max-steps 1"));
  write_cases(3);
  EXPECT_THAT(succeed("train", flags("--resume run")).err, HasSubstr("Spacing: 2 x 1 x 1 mm"));
}

TEST_F(UNetRuns, TheFilesOfSeveralChannelsAreOneInput) {
  scratch.write(
      "data/dataset.json",
      R"({"channel_names": {"0": "T1", "1": "T2"}, "labels": {"background": 0, "a": 1, "b": 2}})");
  for (int i = 0; i < 2; ++i) {
    for (int channel = 0; channel < 2; ++channel)
      scratch.write(fmt::format("data/imagesTr/c{}_000{}.nrrd", i, channel), slabs(i, 100).nrrd());
    scratch.write(fmt::format("data/labelsTr/c{}.nrrd", i), slabs(i, 1).nrrd());
  }
  succeed("train", small("--data data --out run --ep 1"));
  succeed("predict", flags("--checkpoint run data/imagesTr --out found"));
  EXPECT_THAT(listing("found"), ElementsAre(".toolkit-results", "c0.nrrd", "c1.nrrd"));
  EXPECT_THAT(error_of("predict", flags("--checkpoint run data/imagesTr/c0_0001.nrrd --out found")),
              HasSubstr("takes 2, from files whose stems end in _0000, _0001"));
}

TEST_F(UNetRuns, ThreeClassPicturesOfMixedSizesTrainScorePerClassAndComeBackAsLabels) {
  for (int i = 0; i < 6; ++i) {
    const int width = 21 + 3 * i;
    const int height = 30 - 2 * i;
    std::string image = fmt::format("P3\n{} {}\n255\n", width, height);
    std::string mask = fmt::format("P2\n{} {}\n255\n", width, height);
    for (int pixel = 0; pixel < width * height; ++pixel) {
      const int id = (pixel % width / 7 + pixel / width / 9 + i) % 4;
      image += fmt::format("{} {} {} ", id == 1 ? 200 : 40, id == 2 ? 200 : 40, id == 3 ? 200 : 40);
      mask += fmt::format("{} ", id);
    }
    scratch.write(fmt::format("data/images/{}.png", i), image);
    scratch.write(fmt::format("data/masks/{}.png", i), mask);
  }
  scratch.write("data/classes.txt", "red\ngreen\nblue\n");
  succeed("train", small("--data data --out run --ep 60 --bs 3 --lr 0.01 --set optimizer.name=adam "
                         "--set checkpoint.every=0"));
  const Json own = succeed("eval", flags("--checkpoint run --split train --json")).json();
  succeed("predict", flags("--checkpoint run data/images --out found --overlay"));
  EXPECT_THAT(read("found/0.png"), ::testing::StartsWith("\x89PNG"));
  const Json written =
      succeed("eval", flags("--metric label_scores --truth data --predictions found --json"))
          .json();
  EXPECT_EQ(written["per_class"], own["per_class"]);
  for (const char* name : {"red", "green", "blue"})
    EXPECT_GT(own["per_class"][name]["dice"], 0.85) << name;
}

TEST_F(UNetRuns, TheNineOrganCurriculumTrainsOnPddcasMasksWithOneOrganAbsent) {
  SKIP_WITHOUT_REAL_DATA();
  const std::array<std::string, 2> cases{"0522c0002", "0522c0003"};
  for (const std::string& name : cases) {
    const std::string structures = real_data("han/" + name + "/structures");
    fs::create_directories(scratch / ("han/" + name));
    fs::copy(structures, scratch / ("han/" + name + "/structures"));
    fs::permissions(scratch / ("han/" + name + "/structures"), fs::perms::owner_all);
    // The mandible's mask stands in for the CT, on the right grid.
    fs::copy(structures + "/Mandible.nrrd", scratch / ("han/" + name + "/img.nrrd"));
    fs::remove(scratch / ("han/" + name + "/structures/Chiasm.nrrd"));
  }
  const std::string recipe = TOOLKIT_SOURCE_FOLDER "/data/recipes/head_neck_curriculum.yaml";
  succeed(
      "train",
      Strings{"--config", recipe} +
          small("--data han --out run --ep 3 --bs 2 --set transforms.resample.spacing=6 --set "
                "transforms.patches.size=16 "
                "--set phases.large_crops.after=1 --set "
                "phases.large_crops.transforms.patches.size=32 "
                "--set phases.whole_volumes.after=2 --set metrics.label_scores.distances=false"));
  EXPECT_EQ(events("run", "step").size(), 3);
  const Json classes = events("run", "eval").at(0)["per_class"];
  EXPECT_EQ(classes.size(), 9);
  EXPECT_TRUE(classes["Chiasm"]["dice"].is_null());
  EXPECT_TRUE(classes["Mandible"]["dice"].is_number());
  EXPECT_EQ(listing("run/best_per_class").size(), 8);
}

}  // namespace
}  // namespace toolkit::test
