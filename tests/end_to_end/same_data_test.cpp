#include "support/command_test.hpp"
#include "support/volume_files.hpp"

namespace toolkit::test {
namespace {

class SameData : public CommandTest {
 protected:
  static Strings words(const std::string& text) { return split(trim(text), ' '); }
  static Strings unet(const std::string& flags) {
    return words(
        "--plugin unet_pipe --n_feat 4 --set model.depth=1 --threads 1 --batch-size 2 "
        "--epochs 9 --max-steps 1 --set log.report=false " +
        flags);
  }
  static Strings resume(const std::string& flags = "") {
    return words("--resume run --max-steps 2 " + flags);
  }

  /// Another `kind` gives another picture, and another mask, under the same name.
  void write_picture(const std::string& set, int i, int kind) const {
    scratch.write(fmt::format("{}/images/{}.pgm", set, i),
                  "P5\n8 8\n255\n" + std::string(64, static_cast<char>(20 * kind + i)));
  }
  void write_mask(const std::string& set, int i, int kind) const {
    const int inside = 10 + 8 * kind + i;
    scratch.write(fmt::format("{}/masks/{}.pgm", set, i),
                  "P5\n8 8\n255\n" + std::string(inside, '\xFF') + std::string(64 - inside, '\0'));
  }
  void write_set(const std::string& set, int kind) const {
    for (int i = 0; i < 6; ++i) {
      write_picture(set, i, kind);
      write_mask(set, i, kind);
    }
  }
  bool packs(const std::string& set) const {
    return succeed("data", {"pack", set, "--out", "packed", "--json"}).json()["written"];
  }
};

TEST_F(SameData, ARunResumesOnACopyButNotOnOtherContentsUnderItsNames) {
  write_set("a", 0);
  succeed("train", unet("--data a --out run"));
  const std::string checkpoint = read("run/last.safetensors");
  fs::copy(scratch / "a", scratch / "copy", fs::copy_options::recursive);
  write_mask("a", 3, 1);
  EXPECT_THAT(error_of("train", resume()),
              AllOf(HasSubstr("have changed since"), HasSubstr("images/3.pgm")));
  write_set("a", 1);
  EXPECT_THAT(error_of("train", resume()), HasSubstr("have changed since"));
  EXPECT_TRUE(read("run/last.safetensors") == checkpoint);
  succeed("train", resume("--data copy"));
}

TEST_F(SameData, ScoringTellsACopyFromOtherDataWithItsNames) {
  write_set("a", 0);
  write_set("copy", 0);
  write_set("other", 1);
  succeed("train", unet("--data a --out run"));
  EXPECT_EQ(succeed("eval", words("--checkpoint run --data copy --json")).json()["samples"], 1);
  EXPECT_EQ(succeed("eval", words("--checkpoint run --data other --json")).json()["samples"], 6);
}

TEST_F(SameData, ARunKeepsItsSplitWhenAFaultySampleIsMended) {
  write_set("a", 0);
  for (const int i : {1, 2}) scratch.write(fmt::format("a/images/{}.pgm", i), "P5\n8 8\n255\n");
  succeed("train", unet("--data a --out run --skip-bad --fold 1/2"));
  const std::string sides = read("run/split.json");
  // Both become copies of others, which would put them in those ones' groups.
  scratch.write("a/images/1.pgm", read("a/images/0.pgm"));
  scratch.write("a/images/2.pgm", read("a/images/0.pgm"));
  write_picture("a", 5, 1);
  EXPECT_THAT(error_of("train", resume()), HasSubstr("of images/5.pgm;"));
  write_picture("a", 5, 0);
  succeed("train", resume());
  EXPECT_EQ(read("run/split.json"), sides);
}

TEST_F(SameData, ARunResumesWhenAFaultyBoxIsMendedButNotWhenASoundOneIsMoved) {
  const auto write_boxes = [&](const std::string& first, const std::string& second) {
    scratch.write("a/train.txt",
                  fmt::format("0.ppm 2,2,9,9,1 {}\n1.ppm {}\n2.ppm 2,2,9,9,1\n", first, second));
  };
  for (int i = 0; i < 3; ++i) scratch.write_image(fmt::format("a/{}.ppm", i), 30 + i, 30);
  write_boxes("200,200,220,220,1", "3,3,20,20,1");
  succeed("train", words("--plugin ssd_mobilenet_v2 --backbone none --set input_size=32 "
                         "--batch-size 2 --threads 1 --lr 1e-6 "
                         "--no-eval --max-steps 1 --skip-bad --data a --out run"));
  write_boxes("200,200,220,220,1", "5,5,20,20,1");
  EXPECT_THAT(error_of("train", resume()), HasSubstr("of 1.ppm;"));
  write_boxes("20,20,22,22,1", "3,3,20,20,1");
  succeed("train", resume());
}

TEST_F(SameData, ShardsAreReplacedByTheirOwnDatasetAloneAndHoldNoPath) {
  write_set("a", 0);
  write_set("b", 1);
  packs("a");
  const Strings files = listing("packed");
  for (const std::string& file : files)
    EXPECT_THAT(read("packed/" + file), Not(HasSubstr(scratch.path())));
  const std::string index = read("packed/shards.jsonl");
  EXPECT_THAT(error_of("data", words("pack b --out packed")),
              HasSubstr("shards of another dataset"));
  EXPECT_THAT(error_of("train", unet("--data b --shards packed")),
              HasSubstr("shards of another dataset"));
  EXPECT_EQ(listing("packed"), files);
  EXPECT_EQ(read("packed/shards.jsonl"), index);

  fs::rename(scratch / "a", scratch / "moved");
  EXPECT_FALSE(packs("moved"));
  write_mask("moved", 0, 2);
  EXPECT_TRUE(packs("moved"));
  write_set("moved", 3);
  EXPECT_TRUE(packs("moved"));
}

TEST_F(SameData, ShardsOfTheFirstFormatAreNotPackedAgainFromTheirUnchangedSource) {
  for (int i = 0; i < 3; ++i) {
    const std::string folder = i < 2 ? "a/train" : "a/val";
    scratch.write_image(fmt::format("{}/images/{}.ppm", folder, i), 16, 12);
    scratch.write(
        fmt::format("{}/masks/{}.pgm", folder, i),
        "P5\n16 12\n255\n" + std::string(50 + 20 * i, '\xFF') + std::string(142 - 20 * i, '\0'));
  }
  fs::copy(TOOLKIT_SOURCE_FOLDER "/tests/fixtures/shards_format_1/masks", scratch / "packed");
  // As a run of that release reads the data.
  EXPECT_EQ(
      succeed("data",
              words("pack a --out packed --json --dataset image_masks --set dataset.by_name=false"))
          .json()["written"],
      false);
  write_set("b", 0);
  EXPECT_THAT(error_of("data", words("pack b --out packed")),
              HasSubstr("shards of another dataset"));
  EXPECT_TRUE(packs("a"));  // The corrected reading may give other samples.
}

TEST_F(SameData, AFoldOfSplitsFinalIsScoredAgainAndResultsAreNamedForTheirCases) {
  for (int i = 0; i < 3; ++i) {
    TestVolume volume{.size = {8, 8, 4},
                      .value = [i](int x, int /*y*/, int /*z*/) { return x + i; }};
    scratch.write(fmt::format("a/imagesTr/c{}_0000.nii", i), volume.nifti());
    volume.value = [](int x, int /*y*/, int /*z*/) { return x / 4; };
    scratch.write(fmt::format("a/labelsTr/c{}.nii", i), volume.nifti());
  }
  scratch.write("a/dataset.json",
                R"({"channel_names": {"0": "T2"}, "labels": {"background": 0, "a": 1}})");
  scratch.write(
      "a/splits_final.json",
      R"([{"train": ["c1", "c2"], "val": ["c0"]}, {"train": ["c0", "c2"], "val": ["c1"]}])");
  succeed("train", unet("--data a --out run --fold 2/2"));
  EXPECT_EQ(Json::parse(read("run/split.json"))["val"], Json::array({"imagesTr/c1_0000.nii"}));
  succeed("eval", words("--checkpoint run --split val --out scored"));
  EXPECT_TRUE(exists("scored/c1.nii"));
  succeed("predict", words("--checkpoint run a/imagesTr/c2_0000.nii --out found"));
  EXPECT_TRUE(exists("found/c2.nii"));
}

}  // namespace
}  // namespace toolkit::test
