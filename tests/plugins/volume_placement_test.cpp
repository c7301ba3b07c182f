// Where the readers put a file's voxels.
#include <cstring>

#include "host/infer/outputs.hpp"
#include "support/dicom_files.hpp"
#include "support/volume_test.hpp"

namespace toolkit::test {
namespace {

class VolumePlacement : public VolumeTest {
 protected:
  /// The steps along x, y and z, and the first voxel's centre.
  static Numbers grid(const Record& record) {
    const at::Tensor& to_world = field(record, "to_world");
    const at::Tensor columns = to_world.t().clone();
    columns[3] = to_world.mv(tensor({0.5, 0.5, 0.5, 1}, {4}, at::kDouble));
    return numbers(columns.slice(1, 0, 3));
  }
  static Numbers first_pixels(const Record& record) {
    return numbers(field(record, "image")[0].select(1, 0).select(1, 0));
  }

  /// Of 2 x 2 mm. Frame k is the volume's slice k, and lies at heights[k].
  static std::string enhanced(const Numbers& heights, const Numbers& slopes = {}) {
    const TestVolume volume{.size = {4, 3, static_cast<int>(heights.size())}};
    std::vector<dicom::Elements> frames;
    for (size_t k = 0; k < heights.size(); ++k) {
      const dicom::Value position{"DS", fmt::format("5\\6\\{}", heights[k])};
      frames.push_back({{0x00209113, dicom::sequence({{{0x00200032, position}}})}});
      if (slopes.empty()) continue;
      frames.back()[0x00289145] = dicom::sequence(
          {{{0x00281052, {"DS", "-10"}}, {0x00281053, {"DS", fmt::format("{}", slopes[k])}}}});
    }
    const dicom::Elements shared{
        {0x00209116, dicom::sequence({{{0x00200037, {"DS", R"(1\0\0\0\1\0)"}}}})},
        {0x00289110, dicom::sequence({{{0x00180050, {"DS", "3"}}, {0x00280030, {"DS", "2\\2"}}}})}};
    return dicom::file(dicom::kEnhancedCt, volume,
                       {{0x00280008, {"IS", std::to_string(heights.size())}},
                        {0x52009229, dicom::sequence({shared})},
                        {0x52009230, dicom::sequence(frames)},
                        {0x7FE00010, {"OW", volume.voxels()}}});
  }

  std::string series_at(const std::string& folder, const std::vector<Triple>& positions) const {
    for (size_t z = 0; z < positions.size(); ++z)
      scratch.write(fmt::format("{}/{}.dcm", folder, z),
                    TestVolume{.origin = positions[z]}.dicom(0));
    return scratch / folder;
  }

  template <class T>
  static void put(std::string& bytes, size_t offset, T value) {
    std::memcpy(&bytes[offset], &value, sizeof(value));
  }
  /// With that code for its sform, and an upright qform whose x starts at `qform_x` in LPS.
  static std::string with_forms(const TestVolume& volume, int16_t sform_code, float qform_x) {
    std::string bytes = volume.nifti();
    put(bytes, 252, int16_t{1});
    put(bytes, 254, sform_code);
    put(bytes, 264, 1.0F);  // Half a turn about z, from LPS to RAS.
    put(bytes, 268, -qform_x);
    return bytes;
  }

  void write_result(Record source) {
    source.texts["stem"] = "a";
    Outputs outputs(session, {{{"use", "label_files"}}}, Json::object(), scratch / "out");
    outputs.write(source, {{{"mask", field(source, "image").to(at::kByte)}}, {}});
    outputs.finish();
  }
};

TEST_F(VolumePlacement, EnhancedFramesAreSortedPlacedAndRescaledEachByItself) {
  const Record shuffled = stored("a.dcm", enhanced({13, 7, 16, 10}));
  EXPECT_THAT(grid(shuffled), Near({2, 0, 0, 0, 2, 0, 0, 0, 3, 5, 6, 7}));
  EXPECT_THAT(first_pixels(shuffled), Near({100, 300, 0, 200}));
  EXPECT_THAT(first_pixels(stored("b.dcm", enhanced({0, 3, 6}, {2, 0.5, 3}))),
              Near({-10, 40, 590}));

  scratch.write("parts/1.dcm", enhanced({6, 9}));
  scratch.write("parts/2.dcm", enhanced({0, 3}));
  const Record joined = read_path(scratch / "parts");
  EXPECT_THAT(grid(joined), Near({2, 0, 0, 0, 2, 0, 0, 0, 3, 5, 6, 0}));
  EXPECT_THAT(first_pixels(joined), Near({0, 100, 0, 100}));
}

TEST_F(VolumePlacement, EnhancedFramesMeetTheChecksOfSlices) {
  EXPECT_THAT(refusal([&] { stored("a.dcm", enhanced({0, 3, 9, 12})); }),
              HasSubstr("frame 2 of a.dcm and frame 3 of a.dcm are 6 mm apart"));
  EXPECT_THAT(refusal([&] { stored("a.dcm", enhanced({0, 3, 0, 3})); }),
              HasSubstr("lie at the same place"));
}

TEST_F(VolumePlacement, FramesWithoutPositionsFollowTheFirst) {
  const Record plain = read_path(TOOLKIT_SOURCE_FOLDER "/tests/cases/dicom_frames/scan.dcm");
  EXPECT_THAT(grid(plain), Near({2, 0, 0, 0, 2, 0, 0, 0, 2.5, 0, 0, 0}));
  EXPECT_THAT(messages, IsEmpty());

  const TestVolume volume;
  stored("a.dcm", dicom::file(dicom::kCt, volume,
                              {{0x00280008, {"IS", "2"}}, {0x7FE00010, {"OW", volume.voxels()}}}));
  EXPECT_THAT(messages, Contains(HasSubstr("does not say how far apart")));
}

TEST_F(VolumePlacement, SecondaryCapturesKeepTheirSpacingOriginAndOrientation) {
  const TestVolume slice{.size = {4, 3, 1}};
  for (int z = 0; z < 3; ++z) {
    scratch.write(fmt::format("s/{}.dcm", z),
                  dicom::file(dicom::kSecondaryCapture, slice,
                              {{0x00200032, {"DS", fmt::format("10\\{}\\30", 20 + 4 * z)}},
                               {0x00200037, {"DS", R"(1\0\0\0\0\-1)"}},
                               {0x00280030, {"DS", "0.5\\0.75"}},
                               {0x7FE00010, {"OW", slice.voxels()}}}));
  }
  EXPECT_THAT(grid(read_path(scratch / "s")), Near({0.75, 0, 0, 0, 0, -0.5, 0, 4, 0, 10, 20, 30}));
}

TEST_F(VolumePlacement, EachSliceIsHeldToItsOwnPlace) {
  std::vector<Triple> drifting;
  std::vector<Triple> rounded;
  for (int z = 0; z < 60; ++z) {
    drifting.push_back({0, 0, 2.0 * z + 0.18 * std::max(0, z - 30)});
    rounded.push_back({0, 0, std::round(6.25 * z) / 10});
  }
  // 30 steps of 2 mm, against 30 of (30 * 2 + 29 * 2.18) / 59.
  EXPECT_THAT(refusal([&] { read_path(series_at("drifting", drifting)); }),
              HasSubstr("30.dcm lies 2.654"));
  EXPECT_THAT(refusal([&] { read_path(series_at("shifted", {{0, 0, 0}, {3, 0, 2}, {0, 0, 4}})); }),
              HasSubstr("1.dcm lies 3 mm from its place"));
  EXPECT_NEAR(grid(read_path(series_at("rounded", rounded)))[8], 0.625, 1e-3);
}

TEST_F(VolumePlacement, OnlyAnUprightSeriesResultHasAQform) {
  for (const auto& [degrees, code] : {std::pair{20.0, 0}, {0.0, 1}}) {
    const double c = std::cos(degrees * M_PI / 180);
    const double s = std::sin(degrees * M_PI / 180);
    const TestVolume volume{.steps = {{{1, 0, 0}, {0, c, -s}, {0, 0, 3}}}};
    write_result(read_path(write_series("s", volume)));
    EXPECT_THAT(grid(read_path(scratch / "out/a.nii.gz")),
                Near({1, 0, 0, 0, c, -s, 0, 0, 3, 0, 0, 0}));
    scratch.shell("gzip -df out/a.nii.gz");
    EXPECT_EQ(read_bytes(scratch / "out/a.nii").at(252), code);
  }
}

TEST_F(VolumePlacement, TheSformPlacesANiftiAndLabelsOnEitherFormFit) {
  TestVolume labels{.value = [](int x, int /*y*/, int /*z*/) { return x == 1 ? 1 : 0; }};
  for (const int16_t code : std::array<int16_t, 2>{2, 4}) {
    const Record image = stored("images/a.nii", with_forms({.origin = {30, 0, 0}}, code, 0));
    EXPECT_THAT(grid(image), Near({1, 0, 0, 0, 1, 0, 0, 0, 1, 30, 0, 0}));
    for (const double x : {30, 0}) {
      labels.origin[0] = x;
      scratch.write("labels/a.nii", labels.nifti());
      EXPECT_EQ(field(open()->get("train", 0), "mask").select(3, 1).sum().item<int>(), 6);
    }
  }
  labels.origin[0] = 15;
  scratch.write("labels/a.nii", labels.nifti());
  EXPECT_THAT(refusal([&] { open(); }), HasSubstr("15 voxels apart"));
  EXPECT_EQ(grid(stored("q.nii", with_forms({.origin = {30, 0, 0}}, 0, 7)))[9], 7);
}

TEST_F(VolumePlacement, SkewedAndUnitSformsGiveTheirSpacing) {
  for (const auto& [name, spacing] : {std::pair{"nifti_skew", Numbers{1.49995, 1.5, 1.5}},
                                      {"nifti_unit_sform", Numbers{10, 1.3, 1.3}}}) {
    const auto dataset =
        open("{}", fmt::format(TOOLKIT_SOURCE_FOLDER "/tests/cases/{}/data", name));
    EXPECT_EQ(dataset->description()["splits"]["train"]["samples"], 2);
    EXPECT_THAT(dataset->description()["statistics"]["spacing"].get<Numbers>(), Near(spacing));
    EXPECT_THAT(session.take_problems(), IsEmpty());
  }
}

TEST_F(VolumePlacement, Nifti2IsReadAndItsResultIsNifti2) {
  const TestVolume volume;
  std::string bytes(544, '\0');
  put(bytes, 0, 540);
  bytes.replace(4, 8, "n+2\0\r\n\032\n", 8);
  put(bytes, 12, std::array<int16_t, 2>{4, 16});
  put(bytes, 16, std::array<int64_t, 4>{3, 4, 3, 2});
  put(bytes, 168, int64_t{544});
  put(bytes, 348, 2);
  put(bytes, 400, std::array<double, 12>{2, 0, 0, 5, 0, 3, 0, 6, 0, 0, 4, 7});
  const Record record = stored("in/a.nii", bytes + volume.voxels());
  EXPECT_THAT(grid(record), Near({-2, 0, 0, 0, -3, 0, 0, 0, 4, -5, -6, 7}));
  EXPECT_THAT(first_pixels(record), Near({0, 100}));
  write_result(record);
  EXPECT_EQ(read_bytes(scratch / "out/a.nii").substr(0, 12), bytes.substr(0, 12));
  EXPECT_EQ(grid(read_path(scratch / "out/a.nii")), grid(record));
}

TEST_F(VolumePlacement, ANiftiIsNotReadFromItsUnzippedNamesake) {
  const std::string file = scratch.write("a.nii", TestVolume().nifti());
  scratch.shell("gzip " + shell_word(file));
  scratch.write("a.nii", TestVolume{.value = [](int, int, int) { return 7; }}.nifti());
  EXPECT_THAT(first_pixels(read_path(file + ".gz")), Near({0, 100}));
}

TEST_F(VolumePlacement, ALeftAnteriorSuperiorNrrdHasItsYReversed) {
  std::string bytes = TestVolume{.origin = {5, 6, 7}}.nrrd();
  bytes.replace(bytes.find("posterior"), 9, "anterior");
  const Record record = stored("in/a.nrrd", bytes);
  EXPECT_THAT(grid(record), Near({1, 0, 0, 0, -1, 0, 0, 0, 1, 5, -6, 7}));
  write_result(record);
  EXPECT_THAT(grid(read_path(scratch / "out/a.nrrd")), Near(grid(record)));
}

}  // namespace
}  // namespace toolkit::test
