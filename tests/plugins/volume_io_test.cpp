#include "host/infer/outputs.hpp"
#include "support/volume_test.hpp"

namespace toolkit::test {
namespace {

class VolumeFiles : public VolumeTest {
 protected:
  static void expect_volume(const Record& record, const TestVolume& volume) {
    const at::Tensor& image = field(record, "image");
    ASSERT_THAT(image.sizes(), ElementsAre(1, volume.size[2], volume.size[1], volume.size[0]));
    const at::Tensor& to_world = field(record, "to_world");
    for (const auto& [x, y, z] : {std::array{0, 0, 0}, {3, 0, 0}, {0, 2, 0}, {1, 1, 1}}) {
      Numbers place{0, 0, 0, 1};
      for (size_t i = 0; i < 3; ++i)
        place[i] = volume.origin[i] + x * volume.steps[0][i] + y * volume.steps[1][i] +
                   z * volume.steps[2][i];
      const at::Tensor center = tensor({x + 0.5, y + 0.5, z + 0.5, 1}, {4}, at::kDouble);
      EXPECT_THAT(numbers(to_world.mv(center)), Near(place)) << record.text("path");
      EXPECT_EQ(image[0][z][y][x].item<int>(), volume.value(x, y, z)) << record.text("path");
    }
  }

  /// As nibabel's aff2axcodes.
  static std::string axis_codes(const Record& record) {
    std::string codes;
    for (int64_t axis = 0; axis < 3; ++axis) {
      const at::Tensor step = field(record, "to_world").select(1, axis);
      const auto along = step.abs().argmax().item<int64_t>();
      codes += (step[along].item<double>() > 0 ? "LPS" : "RAI")[along];
    }
    return codes;
  }

  /// Writes the image's own values, up to 255, as its labels.
  void write_labels(Record source, const std::string& description = "{}") {
    source.texts["stem"] = "a";
    Outputs(session, {{{"use", "label_files"}}}, yaml(description), scratch / "out")
        .write(source, {{{"mask", field(source, "image").slice(0, 0, 1).to(at::kByte)}}, {}});
  }
  Record sample_file(const std::string& name) { return read_path(real_data("formats/" + name)); }
};

TEST_F(VolumeFiles, EachFormatKeepsValuesAndGeometryThroughReadingAndWriting) {
  const TestVolume volume = awkward_volume();
  TestVolume slices = volume;  // A series is stacked along its slices' normal.
  slices.steps[2] = {0, -0.7, 2.4};
  for (const auto& [input, output] :
       {std::pair{scratch.write("in/a.nrrd", volume.nrrd()), "a.nrrd"},
        {scratch.write("in/a.nii", volume.nifti()), "a.nii"},
        {write_series("in/a", slices), "a.nii.gz"}}) {
    const TestVolume& expected = fs::is_directory(input) ? slices : volume;
    expect_volume(read_path(input), expected);
    write_labels(read_path(input));
    expect_volume(read_path(scratch / "out/" + output), expected);
  }
  const std::string written = read_bytes(scratch / "out/a.nii");
  EXPECT_EQ(written.substr(252, 76), volume.nifti().substr(252, 76));
  EXPECT_THAT(written, Not(HasSubstr(kPatientName)));
  EXPECT_EQ(std::distance(fs::directory_iterator(scratch / "out"), {}), 3);

  const Record array = stored("in/a.npy", volume.npy());
  write_labels(array);
  EXPECT_EQ(numbers(read("out/a.npy")), numbers(array, "image"));
  EXPECT_THAT(read("out/a.npy").sizes(), ElementsAre(1, 2, 3, 4));
}

TEST_F(VolumeFiles, LabelsGetTheValuesOfTheTrainingData) {
  const TestVolume volume{.size = {3, 1, 1}};
  write_labels(stored("in/a.nrrd", volume.nrrd()), "{classes: [a, b], category_ids: [7, 500]}");
  EXPECT_THAT(numbers(read("out/a.nrrd")), Near({0, 7, 500}));
}

TEST_F(VolumeFiles, AFileThatIsCutShortIsRefusedInEveryFormat) {
  const TestVolume volume{.size = {20, 20, 2}};
  for (const auto& [name, bytes] : {std::pair{"a.nii", volume.nifti()},
                                    {"a.nrrd", volume.nrrd()},
                                    {"a.npy", volume.npy()},
                                    {"a.dcm", volume.dicom(0)},
                                    {"a.mha",
                                     "NDims = 3\nDimSize = 20 20 2\nElementType = MET_SHORT\n"
                                     "ElementDataFile = LOCAL\n" +
                                         volume.voxels()}}) {
    EXPECT_EQ(field(stored(name, bytes), "image").size(-1), 20) << name;
    for (const size_t size : {bytes.size() - 2, bytes.size() / 2, size_t{30}, size_t{0}}) {
      EXPECT_THAT(refusal([&, name = name, cut = bytes.substr(0, size)] { stored(name, cut); }),
                  HasSubstr(name))
          << size;
    }
  }
}

TEST_F(VolumeFiles, FaultySeriesAreNamedWithoutThePatient) {
  const TestVolume volume{.size = {4, 3, 6}, .steps = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 2.5}}}};
  const std::string folder = write_series("s", volume);
  const auto expect_refusal = [&](const std::string& words) {
    EXPECT_THAT(refusal([&] { read_path(folder); }),
                AllOf(HasSubstr(words), Not(HasSubstr("SECRET"))));
  };
  scratch.write("s/notes.txt", "no slice");
  expect_volume(read_path(folder), volume);
  scratch.write("s/extra", volume.dicom(0, 2));
  expect_refusal(
      "mixes 2 series (series 1, CT, 6 files such as IM10; series 2, CT, 1 files such as extra)");
  scratch.write("s/extra", volume.dicom(0));
  expect_refusal("IM3 and extra lie at the same place");
  fs::remove(scratch / "s/extra");
  fs::remove(scratch / "s/IM17");
  expect_refusal(
      "IM10 and IM24 are 5 mm apart, and other slices 2.5 mm; slices missing between them: 1");
}

TEST_F(VolumeFiles, ATiltedGantrysSlicesStayWhereTheyAre) {
  const TestVolume volume{.steps = {{{1, 0, 0}, {0, 0.96, -0.28}, {0, 0, 3}}}};
  expect_volume(read_path(write_series("s", volume)), volume);
}

TEST_F(VolumeFiles, RealNiftiFilesHaveTheirAxesAndMeans) {
  SKIP_WITHOUT_REAL_DATA();
  for (const auto& [name, codes, mean, is_4d] :
       {std::tuple{"anatomical.nii", "LAS", 8401.067, false},
        {"reoriented_anat_moved.nii", "RAS", 2725.589, false},
        {"functional.nii", "LAS", 3637.409, true},
        {"example4d.nii.gz", "LAS", 172.908, true},
        {"example_nifti2.nii.gz", "LAS", 450.964, true},
        {"standard.nii.gz", "RAS", 54.643, false},
        {"sag_asc_35sl_22.nii", "PSL", 276.041, true},
        {"cor_asc_35sl_16.nii", "LSP", 150.667, true}}) {
    const Record record = sample_file(std::string("nifti/") + name);
    EXPECT_EQ(axis_codes(record), codes) << name;
    EXPECT_NEAR(field(record, "image").mean(at::kDouble).item<double>(), mean, 1e-3) << name;
    EXPECT_EQ(field(record, "image").size(0) > 1, is_4d) << name;
  }
  const std::string whole = read_bytes(real_data("formats/nifti/example4d.nii.gz"));
  EXPECT_THAT(refusal([&] { stored("a.nii.gz", whole.substr(0, whole.size() - 100)); }),
              HasSubstr("cut short"));
}

TEST_F(VolumeFiles, RealNrrdAndMetaImageFilesHaveTheirValuesAndAreWrittenOnTheirGrids) {
  SKIP_WITHOUT_REAL_DATA();
  const std::string ball = "nrrd/BallBinary30x30x30";
  for (const char* ending : {".nrrd", ".nhdr", "_gz.nrrd", "_gz_lineskip.nrrd", ".nii.gz"}) {
    const at::Tensor image = field(sample_file(ball + ending), "image");
    EXPECT_EQ(image.eq(257).sum().item<int>(), 14328) << ending;
    EXPECT_EQ(image.eq(0).sum().item<int>(), 27000 - 14328) << ending;
  }
  EXPECT_THAT(refusal([&] { sample_file(ball + "_bz2.nrrd"); }),
              HasSubstr("bzip2 NRRD; convert it"));
  EXPECT_EQ(numbers(sample_file("nrrd/test2d_ascii.nrrd"), "image"), numbers(at::arange(1, 28)));

  const std::string brain = "metaimage/BrainProtonDensity";
  const Numbers greys = numbers(field(sample_file(brain + "SliceBorder20.png"), "image")[0]);
  EXPECT_EQ(numbers(sample_file(brain + "SliceBorder20.mhd"), "image"), greys);
  EXPECT_EQ(numbers(sample_file(brain + "SliceBorder20DirectionPlus30.mhd"), "image"), greys);
  EXPECT_THAT(field(sample_file(brain + "3Slices.mha"), "image").sizes(),
              ElementsAre(1, 3, 217, 181));
  const at::Tensor shape = field(sample_file("metaimage/CorpusCallosumMeanShape.mha"), "image");
  EXPECT_THAT((Numbers{shape.min().item<double>(), shape.max().item<double>()}),
              Near({-3.826, 38.650}, 1e-3));

  for (const std::string& name :
       {ball + ".nhdr", brain + "SliceBorder20DirectionPlus30.mhd", brain + "3Slices.mha"}) {
    const Record source = sample_file(name);
    write_labels(source);
    const Record labels = read_path(scratch / "out/a" + fs::path(name).extension().string());
    EXPECT_THAT(numbers(labels, "to_world"), Near(numbers(source, "to_world"), 1e-12)) << name;
    EXPECT_TRUE(field(labels, "image").equal(field(source, "image").to(at::kByte))) << name;
  }
}

TEST_F(VolumeFiles, RealDicomFilesAreRescaledAndStackedByPosition) {
  SKIP_WITHOUT_REAL_DATA();
  const auto total = [&](const std::string& name) {
    return field(sample_file("dicom/" + name), "image").sum(at::kDouble).item<double>();
  };
  EXPECT_EQ(total("CT_small.dcm"), 14826310 - 1024 * 128 * 128);
  for (const char* name : {"MR_small.dcm", "MR_small_implicit.dcm", "MR_small_bigendian.dcm"})
    EXPECT_EQ(total(name), 2125338) << name;
  const Record series = sample_file("dicom/CT5N");
  ASSERT_THAT(field(series, "image").sizes(), ElementsAre(1, 5, 16, 16));
  EXPECT_NEAR(field(series, "to_world")[2][2].item<double>(), 2.5, 1e-6);
  for (const fs::path& file : fs::directory_iterator(real_data("formats/dicom/CT5N"))) {
    const Record slice = read_path(file);
    const at::Tensor center = tensor({0.5, 0.5, 0.5, 1}, {4}, at::kDouble);
    const auto z = field(series, "to_world")
                       .inverse()
                       .mm(field(slice, "to_world"))
                       .mv(center)[2]
                       .item<double>();
    EXPECT_EQ(numbers(slice, "image"), numbers(field(series, "image")[0][static_cast<int64_t>(z)]));
  }
}

}  // namespace
}  // namespace toolkit::test
