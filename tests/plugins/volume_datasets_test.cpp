#include "support/volume_test.hpp"

namespace toolkit::test {
namespace {

class VolumeData : public VolumeTest {
 protected:
  /// One row of voxels.
  static TestVolume row(const std::vector<int>& values) {
    return {.size = {static_cast<int>(values.size()), 1, 1},
            .value = [values](int x, int /*y*/, int /*z*/) { return values[x]; }};
  }
  std::string problems() {
    Strings all;
    for (const Problem& problem : session.take_problems())
      all.push_back(problem.place + ": " + problem.message);
    return join(all, "\n");
  }
  void add_nnunet_case(const std::string& name, const std::string& part = "Tr") const {
    scratch.write(fmt::format("images{}/{}_0000.nii", part, name),
                  row({-1000, 40, 80, 500}).nifti());
    scratch.write(fmt::format("images{}/{}_0001.nii", part, name), row({1, 2, 3, 4}).nifti());
    scratch.write(fmt::format("labels{}/{}.nii", part, name), row({0, 1, 2, 3}).nifti());
  }
  void describe_nnunet(const std::string& labels) const {
    scratch.write("dataset.json",
                  R"({"channel_names": {"0": "CT", "1": "T2"}, "file_ending": ".nii", "labels": )" +
                      labels + "}");
  }
};

TEST_F(VolumeData, NnUnetsChannelsFoldsTestSetAndIgnoreLabelAreRead) {
  describe_nnunet(R"({"background": 0, "tumour": 2, "liver": 1, "ignore": 3})");
  for (const char* name : {"c1", "c2", "c3"}) add_nnunet_case(name);
  add_nnunet_case("t", "Ts");
  scratch.write(
      "Splits_Final.json",  // In any letter case.
      R"([{"train": ["c1", "c2"], "val": ["c3"]}, {"train": ["c2", "c3"], "val": ["c1"]}])");
  const auto dataset = open("splits_entry: 1");
  const Json& description = dataset->description();
  EXPECT_EQ(description["classes"], yaml("[liver, tumour]"));
  EXPECT_EQ(description["channel_suffixes"], yaml("['_0000', '_0001']"));
  EXPECT_EQ(description["statistics"]["intensity"],
            yaml("[{method: window, modality: CT, hounsfield: true, window: [39, 81], mean: 60, "
                 "std: 20}, {method: zscore, modality: MR}]"));
  EXPECT_EQ(dataset->size("test"), 1);
  const Record sample = dataset->get("val", 0);
  EXPECT_EQ(sample.text("stem"), "c1");
  EXPECT_THAT(numbers(sample, "image"), Near({-1000, 40, 80, 500, 1, 2, 3, 4}));
  EXPECT_THAT(numbers(sample, "mask"), Near({0, 1, 2, 255}));
  EXPECT_EQ(problems(), "");

  EXPECT_THAT(refusal([&] { open("splits_entry: 2"); }), HasSubstr("it has no fold 2"));
  fs::remove(scratch / "imagesTr/c2_0001.nii");
  open();
  EXPECT_THAT(problems(), HasSubstr("labelsTr/c2.nii: imagesTr has no c2_0001"));
  describe_nnunet(R"({"background": 0, "whole": [1, 2]})");
  EXPECT_THAT(refusal([&] { open(); }),
              HasSubstr("'regions_class_order' must list the label to write"));
  describe_nnunet(R"({"background": 0, "liver": 1})");
  EXPECT_THAT(refusal([&] { open(); }),
              HasSubstr("labelsTr/c1.nii: it holds the label 2, which is no class"));
}

TEST_F(VolumeData, DatasetJsonIsFoundInAnyLetterCase) {
  for (const std::string name : {"dataset.JSON", "Dataset.json"}) {
    describe_nnunet(R"({"background": 0, "liver": 1, "tumour": 2, "ignore": 3})");
    fs::rename(scratch / "dataset.json", scratch / name);
    add_nnunet_case("c1");
    EXPECT_EQ(open()->description()["classes"], yaml("[liver, tumour]"));
    EXPECT_EQ(open("use: decathlon", scratch / name)->name("train", 0), "imagesTr/c1_0000.nii");
    fs::remove(scratch / name);
  }
}

TEST_F(VolumeData, ATableOfCasesInAnotherLetterCaseOutranksTheLayoutOfItsFolders) {
  scratch.write("images/a.nii", row({1, 2}).nifti());
  scratch.write("labels/a.nii", row({0, 1}).nifti());
  scratch.write("Dataset.json", R"({"labels": {"background": 0, "liver": 1},
      "dataset": {"c1": {"images": ["images/a.nii"], "label": "labels/a.nii"}}})");
  EXPECT_EQ(open()->name("train", 0), "c1/a.nii");
}

TEST_F(VolumeData, TheLastCasesByNumberBecomeATestSplitThatTheStatisticsNeverSee) {
  for (const int number : {9, 10, 100}) {
    TestVolume image = row({1, 2});
    TestVolume labels = row({0, 1});
    image.steps[2][2] = labels.steps[2][2] = number;
    scratch.write(fmt::format("images/c{}.nrrd", number), image.nrrd());
    scratch.write(fmt::format("labels/c{}.nii", number), labels.nifti());
  }
  const auto dataset = open("test_last: 2");
  EXPECT_EQ(dataset->name("train", 0), "images/c9.nrrd");
  EXPECT_EQ(dataset->name("test", 1), "images/c100.nrrd");
  EXPECT_EQ(dataset->description()["statistics"]["spacing"], yaml("[9, 1, 1]"));
}

TEST_F(VolumeData, LabelsInAnotherAxisOrderAreAlignedAndThoseOnAnotherGridAreCaught) {
  const TestVolume image;
  write_series("images/p1", image);
  scratch.write("classes.txt", "1 liver\n");
  // The same places, with x and y swapped and z reversed.
  TestVolume labels{.size = {3, 4, 2},
                    .value = [](int x, int y, int z) { return x == 2 && y == 1 && z == 0 ? 1 : 0; },
                    .steps = {{{0, 1, 0}, {1, 0, 0}, {0, 0, -1}}},
                    .origin = {0, 0, 1}};
  scratch.write("labels/p1.nii", labels.nifti());
  const auto dataset = open();
  const Record sample = dataset->get("train", 0);
  EXPECT_THAT(numbers(field(sample, "image").masked_select(field(sample, "mask").eq(1))),
              Near({121}));
  EXPECT_THAT(to_text(dataset->description()), Not(HasSubstr("SECRET")));

  for (const auto& change : std::vector<std::function<void(TestVolume&)>>{
           [](TestVolume& v) { v.origin[0] = 0.5; }, [](TestVolume& v) { v.steps[1][0] = 1.1; },
           [](TestVolume& v) { v.size[0] = 4; }}) {
    TestVolume moved = labels;
    change(moved);
    scratch.write("labels/p1.nii", moved.nifti());
    EXPECT_THAT(refusal([&] { dataset->get("train", 0); }),
                AllOf(HasSubstr("p1.nii: its grid"), HasSubstr("resample one onto the other")));
  }
}

TEST_F(VolumeData, HeadAndNeckCasesFlagTheirAbsentOrgansAndKeepOverlaps) {
  scratch.write("train/a/img_crp_v2.npy", row({5, 6, 7, 8}).npy());
  scratch.write("train/a/structures/BrainStem_crp_v2.npy", row({0, 1, 1, 0}).npy());
  scratch.write("train/a/structures/Chiasm_crp_v2.npy", row({0, 0, 0, 0}).npy());
  scratch.write("train/a/structures/Mandible_crp_v2.npy", row({0, 0, 255, 255}).npy());
  scratch.write("train/stray.txt", "");
  scratch.write("test/b/img.nrrd", row({5, 6, 7}).nrrd());
  scratch.write("test/b/structures/Parotid_R.nrrd", row({0, 1, 0, 0}).nrrd());
  const auto dataset = open();
  EXPECT_EQ(dataset->size("train"), 1);
  EXPECT_EQ(dataset->description()["class_weights"],
            yaml("[2.22, 1.31, 1.99, 1.13, 1.93, 1.93, 1, 1, 1.9, 1.98]"));
  EXPECT_EQ(dataset->description()["statistics"]["intensity"][0]["method"], "none");
  const Record sample = dataset->get("train", 0);
  EXPECT_THAT(numbers(sample, "annotated"), Near({1, 0, 1, 0, 0, 0, 0, 0, 0}));
  EXPECT_THAT(numbers(sample, "mask"), Near({0, 1, 1, 3, 0, 0, 3, 0}));
  EXPECT_THAT(problems(), HasSubstr("Chiasm_crp_v2.npy: the structure is empty"));
  EXPECT_THAT(refusal([&] { dataset->get("test", 0); }),
              HasSubstr("Parotid_R.nrrd: its grid, 1 x 1 x 4"));
}

TEST_F(VolumeData, TheDecathlonsHippocampusIsNormalisedCaseByCase) {
  SKIP_WITHOUT_REAL_DATA();
  const auto dataset = open("test_last: 40", real_data("hippocampus"));
  EXPECT_EQ(dataset->size("train"), 181);
  EXPECT_EQ(dataset->name("test", 0), "imagesTr/hippocampus_325.nii.gz");
  EXPECT_EQ(dataset->description()["classes"], yaml("[Anterior, Posterior]"));
  EXPECT_EQ(dataset->description()["statistics"]["intensity"],
            yaml("[{method: zscore, modality: MR}]"));
  EXPECT_EQ(problems(), "");
}

}  // namespace
}  // namespace toolkit::test
