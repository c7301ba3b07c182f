// What the values of label files and of CT scans stand for.
#include "support/volume_test.hpp"

namespace toolkit::test {
namespace {

class NamedSegments : public VolumeTest {
 protected:
  static TestVolume row(const std::vector<int>& values) {
    return {.size = {static_cast<int>(values.size()), 1, 1},
            .value = [values](int x, int /*y*/, int /*z*/) { return values[x]; }};
  }
  /// `names` are those of the values 1 and up.
  static std::string segmentation(const TestVolume& volume, const Strings& names) {
    std::string bytes = volume.nrrd();
    for (size_t i = 0; i < names.size(); ++i) {
      bytes.insert(
          bytes.find("\n\n"),
          fmt::format("\nSegment{0}_Name:={1}\nSegment{0}_LabelValue:={2}", i, names[i], i + 1));
    }
    return bytes;
  }
  void add_case(const std::string& name, const std::string& labels) const {
    scratch.write("images/" + name + ".nrrd", row({5, 6, 7, 8}).nrrd());
    scratch.write("labels/" + name + ".seg.nrrd", labels);
  }
  Numbers mask_of(int64_t index, const std::string& options = "{}") {
    return numbers(open(options)->get("train", index), "mask");
  }

  const TestVolume both = row({0, 1, 1, 2});
};

TEST_F(NamedSegments, TheLiverIsTheLiverWhateverItsValue) {
  const auto dataset = open("{}", TOOLKIT_SOURCE_FOLDER "/tests/cases/segment_names/data");
  EXPECT_EQ(dataset->description()["classes"], Json({"liver", "spleen"}));
  for (const int64_t index : {0, 1}) {
    const Record sample = dataset->get("train", index);
    EXPECT_EQ(field(sample, "mask").eq(1).sum().item<int>(), 512);
    EXPECT_EQ(field(sample, "mask").eq(2).sum().item<int>(), 64);
  }
}

TEST_F(NamedSegments, WithoutAListTheyNameTheClasses) {
  add_case("a", segmentation(both, {"Left kidney", "liver"}));
  add_case("b", segmentation(both, {"Liver", "left_kidney"}));
  add_case("c", segmentation(row({1, 0, 0, 0}), {"cyst"}));
  EXPECT_EQ(open()->description()["classes"], Json({"Left kidney", "liver", "cyst"}));
  EXPECT_THAT(mask_of(1), Near({0, 2, 2, 1}));
  EXPECT_THAT(mask_of(2), Near({3, 0, 0, 0}));
  EXPECT_THAT(mask_of(1, "segment_names: false"), Near({0, 1, 1, 2}));
}

TEST_F(NamedSegments, OnlyOneThatIsMerelyNumberedGoesByItsValue) {
  scratch.write("classes.txt", "1 liver\n2 spleen\n");
  add_case("a", segmentation(both, {"Segment_1", "Segment_2"}));
  add_case("b", segmentation(both, {"liver", "kidney"}));
  add_case("c", segmentation(both, {"spleen", "Segment_2"}));
  EXPECT_THAT(mask_of(0), Near({0, 1, 1, 2}));
  EXPECT_THAT(refusal([&] { mask_of(1); }), HasSubstr("b.seg.nrrd: its segment 'kidney'"));
  EXPECT_THAT(refusal([&] { mask_of(2); }), HasSubstr("c.seg.nrrd: its segment 'Segment_2'"));
}

TEST_F(NamedSegments, TheyMayOverlapInLayersAndBeCropped) {
  scratch.write("classes.txt", "liver\ntumour\n");
  add_case("a",
           "NRRD0004\ntype: uchar\ndimension: 4\nspace: left-posterior-superior\nsizes: 2 3 1 1\n"
           "space directions: none (1,0,0) (0,1,0) (0,0,1)\nkinds: list domain domain domain\n"
           "encoding: ascii\nspace origin: (1,0,0)\n"
           "Segment0_Name:=tumour\nSegment0_Layer:=0\nSegment0_LabelValue:=1\n"
           "Segment1_Name:=liver\nSegment1_Layer:=1\nSegment1_LabelValue:=1\n\n0 1 1 1 1 0\n");
  EXPECT_THAT(mask_of(0), Near({0, 1, 2, 2, 0, 0, 1, 0}));
}

TEST_F(NamedSegments, AResultNamesItsOwnAndIsScoredByThem) {
  scratch.write("truth/a.nrrd", segmentation(both, {"liver", "spleen"}));
  Record source = stored("in/a.nrrd", both.nrrd());
  source.texts["stem"] = "a";
  Writer(session, {{"use", "label_files"}}, yaml("classes: [spleen, liver]"), scratch / "out")
      .write(source, {{{"mask", tensor({0, 2, 2, 1}, {1, 1, 1, 4}, at::kByte)}}, {}});
  EXPECT_THAT(read_bytes(scratch / "out/a.nrrd"), HasSubstr("Segment1_Name:=liver"));
  const Metric metric(session, {{"use", "label_scores"}}, Json::object());
  EXPECT_EQ(metric.score_files(scratch / "truth", scratch / "out")["dice"], 1);
}

class CtUnits : public VolumeTest {
 protected:
  /// What preparing a scan of these values, in equal shares, says.
  Strings warnings_for(const Numbers& values, const std::string& more = "") {
    const Json description =
        yaml(fmt::format("{{axes: 3, channels: 1, statistics: {{intensity: [{{method: window, "
                         "window: [0, 80]{}}}]}}}}",
                         more));
    const Transform intensity(session, {{"use", "intensity"}}, description);
    messages.clear();
    const at::Tensor image = tensor(values, {1, 1, 1, std::ssize(values)});
    intensity.apply({{{"image", image, TK_ROLE_IMAGE}}, {{"path", fmt::format("{}", ++scans_)}}},
                    StepContext());
    return messages;
  }

 private:
  int scans_ = 0;
};

TEST_F(CtUnits, AScanInOtherUnitsThanTheTrainingDatasIsNamed) {
  const Numbers hounsfield{-1000, -100, 40, 700};
  const Numbers stored_values{-2000, 24, 924, 1064};
  EXPECT_THAT(warnings_for(hounsfield), IsEmpty());
  EXPECT_THAT(warnings_for({-80, 40, 60, 1000}), IsEmpty());  // Cropped to a bone.
  EXPECT_THAT(warnings_for({40, 60, 90, 120}), IsEmpty());    // To an organ.
  for (const Numbers& other : {stored_values, Numbers{0, 0.4, 0.5, 1}, Numbers{0, 100, 130, 255}})
    EXPECT_THAT(warnings_for(other), ElementsAre(HasSubstr("not in Hounsfield units")));
  EXPECT_THAT(warnings_for(stored_values, ", hounsfield: false"), IsEmpty());
  EXPECT_THAT(warnings_for(hounsfield, ", hounsfield: false"),
              ElementsAre(HasSubstr("the training data's were not")));
}

TEST_F(CtUnits, ADatasetRemembersThatItsCtIsInOtherUnits) {
  scratch.write("dataset.json",
                R"({"channel_names": {"0": "CT"}, "file_ending": ".nii", "labels": {"a": 1}})");
  scratch.write("imagesTr/a_0000.nii",
                TestVolume{.value = [](int x, int, int) { return x > 1 ? 1064 : 24; }}.nifti());
  scratch.write("labelsTr/a.nii",
                TestVolume{.value = [](int x, int, int) { return x / 2; }}.nifti());
  EXPECT_EQ(open()->description()["statistics"]["intensity"][0].at("hounsfield"), false);
}

}  // namespace
}  // namespace toolkit::test
