#include "support/mask_test.hpp"

namespace toolkit::test {
namespace {

class MaskData : public MaskTest {
 protected:
  void add(const std::string& folder, const std::string& stem) const {
    scratch.write_image(folder + "images/" + stem + ".jpg", 4, 1);
    write_grey(folder + "masks/" + stem + ".png", {0, 255, 0, 0}, 4);
  }
  /// Of the one mask that is in masks/, which is then removed.
  Numbers decoded(const std::string& options = "{}") {
    scratch.write_image("images/a.jpg", 4, 1);
    Numbers mask = numbers(open(options)->get("train", 0), "mask");
    fs::remove_all(scratch / "masks");
    return mask;
  }
};

TEST_F(MaskData, EveryWayOfSavingAMaskGivesTheSameOne) {
  const Numbers expected{0, 1, 1, 0};
  for (const auto& [suffix, levels, peak] : {std::tuple{"png", Numbers{0, 1, 1, 0}, 255},
                                             {"png", {0, 255, 255, 0}, 255},
                                             {"png", {0, 255, 254, 0}, 255},
                                             {"tif", {0, 1, 1, 0}, 65535},
                                             {"tif", {0, 65535, 65535, 0}, 65535},
                                             {"jpg", {8, 247, 255, 1}, 255}}) {
    write_grey(std::string("masks/a.") + suffix, levels, 4, peak);
    EXPECT_EQ(decoded(), expected) << suffix << levels[1];
  }
  // The colours of VOC's palette, and of a map saved through Matplotlib.
  for (const char* colors :
       {"0 0 0 128 0 0 128 0 0 0 0 0", "68 1 84 253 231 36 253 231 36 68 1 84"}) {
    scratch.write("masks/a.png", fmt::format("P3\n4 1\n255\n{}\n", colors));
    EXPECT_EQ(decoded(), expected) << colors;
  }
  write_grey("masks/a.jpg", {0, 1, 1, 0}, 4);
  EXPECT_EQ(decoded(), Numbers(4, 0));
  write_grey("masks/a.png", {1, 1, 1, 1}, 4);
  EXPECT_EQ(decoded(), Numbers(4, 1));
}

TEST_F(MaskData, AMaskThatMayHoldSeveralClassesIsNotGuessedAt) {
  for (const Numbers& levels : {Numbers{0, 1, 2, 0}, {0, 128, 255, 0}, {0, 1, 255, 0}}) {
    write_grey("masks/a.png", levels, 4);
    EXPECT_THAT(refusal([&] { decoded(); }),
                AllOf(HasSubstr("masks/a.png"), HasSubstr("threshold=N")));
    EXPECT_THAT(decoded("threshold: 0"), Near({0, 1, 1, 0}));
  }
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
