#include "support/mask_test.hpp"

namespace toolkit::test {
namespace {

class MaskData : public MaskTest {
 protected:
  void add(const std::string& folder, const std::string& stem) const {
    scratch.write_image(folder + "images/" + stem + ".jpg", 4, 1);
    write_grey(folder + "masks/" + stem + ".png", {0, 255, 0, 0}, 4);
  }
  /// What becomes of a mask of stripes with these colours, each three pixels wide unless it is
  /// marked with a tilde as an edge. Gives one value for each stripe.
  Numbers decoded(const std::string& suffix, const std::string& stripes, int peak = 255,
                  const std::string& options = "{}") {
    Strings row;
    std::vector<size_t> starts;
    for (const std::string& stripe : split(stripes, ',')) {
      const std::string color = stripe.substr(stripe.starts_with('~') ? 1 : 0);
      starts.push_back(row.size());
      row.insert(row.end(), color == stripe ? 3 : 1,
                 color.find(' ') == std::string::npos ? join(Strings(3, color), " ") : color);
    }
    fs::remove_all(scratch / "masks");
    scratch.write_image("images/a.jpg", static_cast<int>(row.size()), 3);
    scratch.write("masks/a." + suffix,
                  fmt::format("P3\n{0} 3\n{1}\n{2}\n{2}\n{2}\n", row.size(), peak, join(row, " ")));
    const Numbers mask = numbers(open(options)->get("train", 0), "mask");
    Numbers values;
    for (const size_t start : starts) values.push_back(mask[start]);
    return values;
  }
};

TEST_F(MaskData, EveryWayOfSavingAMaskGivesTheSameOne) {
  for (const auto& [suffix, stripes, peak] :
       {std::tuple{"png", "0, 1, 1, 0", 255},
        {"png", "0, 255, 254, 0", 255},
        {"png", "0, 255, ~191, ~64", 255},
        {"png", "0, 128 0 0, 128 0 0, 0", 255},                    // VOC's palette.
        {"png", "68 1 84, 253 231 36, 253 231 36, 68 1 84", 255},  // Matplotlib's.
        {"tif", "0, 1, 1, 0", 65535},
        {"tif", "0, 65535, 65535, 0", 65535},
        {"jpg", "8, 247, 255, 1", 255},
        {"jpg", "2, 250 3 0, 255 0 1, 0", 255}}) {
    EXPECT_THAT(decoded(suffix, stripes, peak), Near({0, 1, 1, 0})) << stripes;
  }
  EXPECT_THAT(decoded("jpg", "0"), Near({0}));
  EXPECT_THAT(decoded("png", "1"), Near({1}));
  EXPECT_THAT(decoded("png", "255"), Near({1}));
}

TEST_F(MaskData, AMaskThatCouldMeanSomethingElseIsNotGuessedAt) {
  for (const auto& [suffix, stripes] : {std::pair{"png", "68 1 84"},
                                        {"png", "255, 255 0 0"},
                                        {"jpg", "255, 255 0 0"},
                                        {"jpg", "0, 1"},
                                        {"jpg", "0, 127 0 0, 130 0 0"}}) {
    EXPECT_THAT(refusal([&, suffix = suffix, stripes = stripes] { decoded(suffix, stripes); }),
                AllOf(HasSubstr("masks/a."), HasSubstr("threshold=N")))
        << stripes;
  }
  EXPECT_THAT(decoded("png", "0, 1, 2", 255, "threshold: 0"), Near({0, 1, 1}));
}

TEST_F(MaskData, SeveralValuesAreClassesWhichABinaryNetworkRefuses) {
  for (const auto& [stripes, last] : {std::pair{"0, 1, 2", 2.0},
                                      {"0, 128, 255", 2},
                                      {"0, 1, 255", 255},
                                      {"0, 200, 255", 2},
                                      {"0, 0 255 0, 255 0 0", 2}}) {
    EXPECT_THAT(decoded("png", stripes), Near({0, 1, last})) << stripes;
    EXPECT_THAT(refusal([&] { Codec(session, {{"use", "binary_mask"}}, open()->description()); }),
                HasSubstr("threshold=N"));
  }
  EXPECT_EQ(decoded("png", "0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 255")[9], 9);
  EXPECT_THAT(decoded("png", "0, 3, 7", 255, "ignore: 3"), Near({0, 255, 1}));
  EXPECT_EQ(open("ignore: 3")->description()["category_ids"], yaml("[7]"));
  EXPECT_THAT(decoded("tif", "0, 300, 500", 65535, "ignore: 1"), Near({0, 1, 2}));
}

TEST_F(MaskData, ClassesThatNeverShareAMaskAreStillToldApart) {
  for (const char* stem : {"a", "b"}) add("", stem);
  write_grey("masks/a.png", {0, 1, 0, 0}, 4);
  EXPECT_EQ(open()->description()["classes"], yaml("[foreground]"));
  write_grey("masks/b.png", {0, 2, 0, 0}, 4);
  EXPECT_THAT(numbers(open()->get("train", 1), "mask"), Near({0, 2, 0, 0}));
  write_grey("masks/a.png", {0, 255, 0, 0}, 4);
  write_grey("masks/b.png", {0, 128, 0, 0}, 4);
  EXPECT_EQ(open()->description()["classes"], yaml("[class_128, class_255]"));
  EXPECT_THAT(messages, Contains(HasSubstr("b.png has another foreground")));
}

TEST_F(MaskData, ListsNameTheClassesByOrderByValueOrByColour) {
  scratch.write("classes.txt", "background\r\ncat\r\ndog\r\nbird\r\n");
  EXPECT_THAT(decoded("png", "0, 3, 1"), Near({0, 3, 1}));
  EXPECT_EQ(open()->description()["classes"], yaml("[cat, dog, bird]"));
  scratch.write("classes.txt", "20 dog\n10 cat\n");
  EXPECT_THAT(decoded("png", "0, 10, 20"), Near({0, 2, 1}));
  EXPECT_THAT(refusal([&] { decoded("png", "0, 10, 30"); }),
              HasSubstr("a.png: it holds the label 30"));
  scratch.write(
      "labelmap.txt",
      "# label:color_rgb:parts:actions\nbackground:9,9,60::\nroad:255,0,0::\nsky:0,0,255::\n");
  EXPECT_THAT(decoded("png", "9 9 60, 0 0 255, 255 0 0"), Near({0, 2, 1}));
  EXPECT_THAT(decoded("png", "0, 2, 1"), Near({0, 2, 1}));
}

TEST_F(MaskData, APalettesIndicesAreTheClassesWhateverItsColours) {
  scratch.write_image("images/a.jpg", 4, 1);
  scratch.write("masks/a.png", read_bytes(TOOLKIT_SOURCE_FOLDER "/tests/parity/palette_mask.png"));
  EXPECT_THAT(numbers(open()->get("train", 0), "mask"), Near({0, 2, 1, 255}));
}

TEST_F(MaskData, FilesArePairedByStemAndEveryOrphanOrMismatchIsNamed) {
  for (const char* stem : {"1", "2", "3", "4"}) add("", stem);
  fs::remove(scratch / "masks/1.png");
  fs::remove(scratch / "images/2.jpg");
  write_grey("masks/4.png", {0, 0, 0, 0}, 2);
  scratch.write("images/Thumbs.db", "");
  const auto dataset = open();
  Strings places;
  for (const Problem& problem : session.take_problems()) places.push_back(problem.place);
  EXPECT_THAT(places, ElementsAre(scratch / "images/1.jpg", scratch / "masks/2.png"));
  EXPECT_EQ(dataset->get("train", 0).text("mask_path"), scratch / "masks/3.png");
  EXPECT_THAT(refusal([&] { dataset->get("train", 1); }),
              HasSubstr("4.png: the mask is 2x2, but its image is 4x1"));
  scratch.write_image("images/3.png");
  EXPECT_THAT(refusal([&] { open(); }), HasSubstr("has the same stem"));
}

TEST_F(MaskData, SplitFoldersAndTheOriginalsTestSetsAreSplits) {
  for (const char* folder :
       {"TrainDataset/", "Validation/", "TestDataset/Kvasir/", "TestDataset/CVC-300/"})
    add(folder, "a");
  EXPECT_THAT(open()->splits(), ElementsAre("CVC-300", "Kvasir", "train", "val"));
  EXPECT_THAT(open("{}", scratch / "TrainDataset")->splits(), ElementsAre("train"));
}

TEST_F(MaskData, NoFolderIsTakenForTheTrainingSplitOverAnother) {
  for (const char* folder :
       {"rivals/A/train/", "rivals/B/train/", "both/", "both/train/", "both/test/"})
    add(folder, "a");
  EXPECT_THAT(open("{}", scratch / "rivals")->splits(), ElementsAre("A/train", "B/train"));
  EXPECT_THAT(open("{}", scratch / "both")->splits(), ElementsAre("all", "test", "train"));
  for (const char* file :
       {"images/train/a.png", "masks/train/a.png", "images/val/b.png", "masks/val/b.png"}) {
    scratch.write_image(std::string("inner/") + file);
  }
  EXPECT_THAT(open("{}", scratch / "inner")->splits(), ElementsAre("train", "val"));
}

TEST_F(MaskData, KvasirsNoisyJpegMasksAreCutAtTheMiddle) {
  SKIP_WITHOUT_REAL_DATA();
  const auto dataset = open("{}", real_data("polyp"));
  EXPECT_EQ(dataset->size("train"), 300);
  ASSERT_EQ(dataset->size("test"), 60);
  for (int64_t index = 0; index < 60; index += 6) {
    const Record sample = dataset->get("test", index);
    const at::Tensor stored = field(
        session.read({sizeof(tk_source), sample.text("mask_path").c_str(), nullptr, 0}), "image");
    EXPECT_TRUE(field(sample, "mask")[0].to(at::kBool).equal(stored[1].gt(128)));
  }
}

}  // namespace
}  // namespace toolkit::test
