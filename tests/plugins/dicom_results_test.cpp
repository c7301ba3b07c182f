// RTSTRUCT, SEG and Slicer's segmentations as results, and as files to score.
#include <ATen/ops/cat.h>
#include <gdcmReader.h>
#include <gdcmSequenceOfItems.h>

#include "support/clinic_test.hpp"

namespace toolkit::test {
namespace {

const std::map<std::string, std::string> kResultFiles{
    {"rtstruct", "a.rtstruct.dcm"}, {"seg", "a.seg.dcm"}, {"slicer", "a.seg.nrrd"}};

class DicomResults : public ClinicTest {
 protected:
  /// Returns the file, below the scratch folder.
  std::string save(const std::string& format, const std::string& input, const at::Tensor& mask,
                   const std::string& description = "classes: [liver, cyst, absent]") {
    Record source = read_path(input);
    source.texts["stem"] = "a";
    Writer(session, {{"use", format}}, yaml(description), scratch / "out")
        .write(source, {{{"mask", mask}}, {}});
    return "out/" + kResultFiles.at(format);
  }
  /// Two layers of specks, with holes, islands in those, and pixels that touch by a corner.
  at::Tensor specks() const {
    const auto [x, y, z] = scan.volume.size;
    const auto noise = [&, shape = Sizes{1, z, y, x}](double rate) {
      return wave(shape, rate).mul(1e4).sin();
    };
    return at::cat({noise(1.7).gt(-0.75).to(at::kByte), noise(2.9).gt(0.3).to(at::kByte).mul(2)});
  }
  /// The value at the end of a path of tags, through the first item of each sequence.
  std::string attribute(const std::string& file, const std::vector<uint32_t>& tags) const {
    gdcm::Reader reader;
    reader.SetFileName((scratch / file).c_str());
    EXPECT_TRUE(reader.Read());
    gdcm::DataSet item = reader.GetFile().GetDataSet();
    for (size_t i = 0; i + 1 < tags.size(); ++i) {
      const auto sequence = item.GetDataElement(gdcm::Tag(tags[i])).GetValueAsSQ();
      item = sequence->GetItem(1).GetNestedDataSet();
    }
    const gdcm::ByteValue* value = item.GetDataElement(gdcm::Tag(tags.back())).GetByteValue();
    std::string text = value == nullptr || value->IsEmpty()
                           ? ""
                           : std::string(value->GetPointer(), value->GetLength());
    if (text.ends_with(' ') || text.ends_with('\0')) text.pop_back();
    return text;
  }
  /// One file with all of the scan's slices as frames, the last first.
  std::string write_frames(const std::string& name) const {
    std::vector<dicom::Elements> frames;
    for (int z = scan.volume.size[2] - 1; z >= 0; --z)
      frames.push_back(
          {{0x00209113, dicom::sequence({{{0x00200032, {"DS", scan.place({0, 0, 1.0 * z})}}}})}});
    const auto [orientation, spacing] = scan.plane(clinic::Seg().axes);
    const dicom::Elements shared{{0x00209116, dicom::sequence({orientation})},
                                 {0x00289110, dicom::sequence({spacing})}};
    return scratch.write(
        name, dicom::file(dicom::kEnhancedCt, scan.volume,
                          scan.with_identity({{0x00080018, {"UI", scan.instance_uid(0)}},
                                              {0x0020000E, {"UI", scan.series_uid()}},
                                              {0x00200052, {"UI", scan.frame_uid()}},
                                              {0x00280008, {"IS", std::to_string(frames.size())}},
                                              {0x52009229, dicom::sequence({shared})},
                                              {0x52009230, dicom::sequence(frames)},
                                              {0x7FE00010, {"OW", scan.volume.voxels()}}})));
  }
  /// A volume on the scan's grid, with these values along its first row of slice 1.
  void write_row(const std::string& name, const std::vector<int>& values) const {
    TestVolume labels = scan.volume;
    labels.value = [&](int x, int y, int z) {
      return y == 0 && z == 1 && x < std::ssize(values) ? values[x] : 0;
    };
    scratch.write(name, labels.nifti());
  }
  static clinic::Roi bar(const std::string& name, int first, int last) {
    return {name, {{1, clinic::around(first, 0, last, 0)}}};
  }
};

TEST_F(DicomResults, EveryFormatGivesItsVoxelsBackWithHolesAndOverlaps) {
  clinic::Scan tilted = scan;
  tilted.volume.steps[2] = {0, 0.9, -2.5};
  scratch.write("data/classes.txt", "liver\ncyst\nabsent\n");
  for (const clinic::Scan& own : {clinic::Scan(), clinic::oblique_scan(), tilted}) {
    scan = own;
    scan.volume.size = {37, 23, 3};
    const std::string series = scan.write(scratch, "data/images/a");
    for (const auto& [format, name] : kResultFiles) {
      fs::remove_all(scratch / "data/labels");
      scratch.write("data/labels/" + name, read_bytes(scratch / save(format, series, specks())));
      const at::Tensor mask = field(first_case(), "mask");
      for (const int id : {1, 2, 3})
        EXPECT_TRUE(mask.eq(id).any(0).equal(specks().eq(id).any(0))) << format << id;
      EXPECT_THAT(problem_list(), AllOf(Not(HasSubstr("error")), Not(HasSubstr("beyond")),
                                        Not(HasSubstr("another"))));
    }
  }
}

TEST_F(DicomResults, AResultThatIsCutShortIsNeverReadAsLess) {
  // Unlike the other tests' files, these have sequences of undefined length.
  const std::string series = scan.write(scratch, "data/p1/CT");
  const at::Tensor mask = at::zeros({1, 3, 5, 6}, at::kByte);
  mask.select(3, 2).fill_(1);
  for (const char* format : {"rtstruct", "seg"}) {
    const std::string bytes = read_bytes(scratch / save(format, series, mask, "classes: [a]"));
    ASSERT_TRUE(mask_from(bytes).equal(mask));
    const auto dataset = open("{}", scratch / "data");
    for (size_t size = 0; size < bytes.size(); size += 2) {
      scratch.write("data/p1/labels.dcm", bytes.substr(0, size));
      try {
        ASSERT_TRUE(field(dataset->get("train", 0), "mask").equal(mask)) << format << size;
      } catch (const InputError& error) {
        ASSERT_THAT(error.what(), HasSubstr("labels.dcm")) << format << size;
      }
    }
  }
}

TEST_F(DicomResults, ARingIsOneContourJustInsideItsVoxelsEdges) {
  scan.volume.steps = TestVolume().steps;
  const at::Tensor mask = at::zeros({1, 3, 5, 6}, at::kByte);
  mask[0][2].slice(0, 0, 3).slice(1, 0, 3).fill_(1)[1][1] = 0;
  const std::string file = save("rtstruct", scan.write(scratch, "in"), mask);
  EXPECT_THAT(read_bytes(scratch / file), AllOf(HasSubstr("liver"), Not(HasSubstr("cyst"))));
  Numbers found;
  for (const std::string& text : split(attribute(file, {0x30060039, 0x30060040, 0x30060050}), '\\'))
    found.push_back(std::stod(text));
  EXPECT_THAT(found, Near({0.75, -0.48, 2, 0.75, 0.48, 2, 0.48,  0.48, 2, 0.48,  1.52,  2,
                           1.52, 1.52,  2, 1.52, 0.48, 2, 0.75,  0.48, 2, 0.75,  -0.48, 2,
                           2.48, -0.48, 2, 2.48, 2.48, 2, -0.48, 2.48, 2, -0.48, -0.48, 2}));
  EXPECT_EQ(attribute(file, {0x30060039, 0x30060040, 0x30060016, 0x00081155}),
            scan.instance_uid(2));
}

TEST_F(DicomResults, TheyCarryThePatientAndReferToEverySlice) {
  const std::string series = scan.write(scratch, "in");
  std::set<std::string> new_uids;
  for (const std::string format : {"rtstruct", "seg"}) {
    const std::string file = save(format, series, specks());
    EXPECT_EQ(attribute(file, {0x00100010}), kPatientName);
    EXPECT_EQ(attribute(file, {0x00100020}), "SECRET-ID1");
    EXPECT_EQ(attribute(file, {0x00100030}), "19010203");
    EXPECT_EQ(attribute(file, {0x0020000D}), scan.study_uid());
    EXPECT_EQ(attribute(file, {0x00200052}), scan.frame_uid());
    EXPECT_EQ(format == "seg" ? attribute(file, {0x00081115, 0x0020000E})
                              : attribute(file, {0x30060010, 0x30060012, 0x30060014, 0x0020000E}),
              scan.series_uid());
    for (const int z : {0, 1, 2})
      EXPECT_THAT(read_bytes(scratch / file), HasSubstr(scan.instance_uid(z)));
    const std::string bytes = read_bytes(scratch / file);
    EXPECT_EQ(read_bytes(scratch / save(format, series, specks())), bytes);
    at::Tensor changed = specks();
    changed[0][0][0][0] = 1 - changed[0][0][0][0].item<int>();
    for (const at::Tensor& mask : {specks(), changed}) {
      save(format, series, mask);
      new_uids.insert({attribute(file, {0x00080018}), attribute(file, {0x0020000E})});
    }
  }
  EXPECT_EQ(new_uids.size(), 8);
  EXPECT_THAT(new_uids, ::testing::Each(::testing::MatchesRegex("2\\.25\\.[1-9][0-9]{20,38}")));
  const std::string slicers = read_bytes(scratch / save("slicer", series, specks()));
  for (const std::string& tag : clinic::kPatientTags) EXPECT_THAT(slicers, Not(HasSubstr(tag)));
}

TEST_F(DicomResults, ThePatientsNameIsConvertedOnlyIfAClassNeedsUnicode) {
  scan.more = {{0x00080005, {"CS", "ISO_IR 100"}}, {0x00100010, {"PN", "T\xC4ST^NAME"}}};
  const std::string series = scan.write(scratch, "in");
  const std::string file = save("seg", series, specks());
  EXPECT_EQ(attribute(file, {0x00080005}), "ISO_IR 100");
  EXPECT_EQ(attribute(file, {0x00100010}), "T\xC4ST^NAME");
  save("seg", series, specks(), "classes: [肝, 'a\\b']");
  EXPECT_EQ(attribute(file, {0x00080005}), "ISO_IR 192");
  EXPECT_EQ(attribute(file, {0x00100010}), "TÄST^NAME");
  EXPECT_EQ(attribute(file, {0x00620002, 0x00620005}), "肝");
  EXPECT_THAT(messages, Contains(HasSubstr("it is written as 'a b'")));
}

TEST_F(DicomResults, DciodvfyFindsNoError) {
  if (scratch.shell("command -v dciodvfy || true").empty())
    GTEST_SKIP() << "dicom3tools is not installed";
  scan = clinic::oblique_scan();
  scan.more = {{0x00200010, {"SH", "LONGER-THAN-SIXTEEN"}}, {0x00100040, {"CS", "ANON"}}};
  for (const std::string& input : {scan.write(scratch, "in"), write_frames("frames.dcm")}) {
    for (const at::Tensor& mask : {specks(), specks().mul(0)}) {
      for (const auto& [format, kind] :
           {std::pair{"rtstruct", "RTStructureSet"}, {"seg", "Segmentation"}}) {
        const std::string file = save(format, input, mask, "classes: [Rückenmark, cyst, absent]");
        EXPECT_THAT(scratch.shell("dciodvfy " + file + " 2>&1 || true"),
                    AllOf(HasSubstr(kind), Not(HasSubstr("Error"))));
      }
    }
  }
}

TEST_F(DicomResults, AFileOfSeveralFramesIsReferredToByFrame) {
  const std::string input = write_frames("in/frames.dcm");
  EXPECT_EQ(attribute(save("rtstruct", input, specks()),
                      {0x30060039, 0x30060040, 0x30060016, 0x00081160}),
            "3");
  EXPECT_EQ(
      attribute(save("seg", input, specks()), {0x52009230, 0x00089124, 0x00082112, 0x00081160}),
      "3");
  EXPECT_EQ(scores("out/a.seg.dcm", "out/a.rtstruct.dcm")["dice"], 1);
}

TEST_F(DicomResults, OnlySlicersFormatTakesAnInputThatIsNotDicom) {
  const std::string input = scratch.write("in/a.nii", scan.volume.nifti());
  for (const char* format : {"rtstruct", "seg"})
    EXPECT_THAT(refusal([&] { save(format, input, specks()); }),
                HasSubstr("a DICOM series, and this input is not one"));
  const std::string file =
      save("slicer", input, specks(), "{classes: [a, b], category_ids: [7, 500]}");
  EXPECT_THAT(read_bytes(scratch / file),
              AllOf(HasSubstr("kinds: list domain domain domain"), HasSubstr("Segment1_Layer:=1")));
  const Record written = read_path(scratch / file);
  EXPECT_EQ(numbers(written, "image"), numbers(specks().eq(1).mul(7).add(specks().eq(2).mul(500))));
  EXPECT_THAT(numbers(written, "to_world"), Near(numbers(read_path(input), "to_world")));
  EXPECT_THAT(refusal([&] { save("seg", write_series("bare", scan.volume), specks()); }),
              HasSubstr("it has no UID"));
}

TEST_F(DicomResults, AnyTwoFormatsAreScoredAgainstEachOther) {
  scan = clinic::oblique_scan();
  const std::string series = scan.write(scratch, "truth/CT");
  // 4 true voxels of the liver and 2 of the cyst, and 2 and 3 predicted ones; 2 of each are shared.
  const auto files_of = [&](const std::string& folder, const Numbers& liver, const Numbers& cyst) {
    const at::Tensor mask = at::zeros({2, 3, 5, 6}, at::kByte);
    mask[0][1][2] = tensor(liver, {6}, at::kByte);
    mask[1][1][2] = tensor(cyst, {6}, at::kByte);
    for (const auto& [format, name] : kResultFiles)
      scratch.write(fmt::format("{}/{}", folder, name),
                    read_bytes(scratch / save(format, series, mask, "classes: [liver, cyst]")));
  };
  files_of("truth", {1, 1, 1, 1, 0, 0}, {0, 0, 0, 2, 2, 0});
  files_of("found", {0, 0, 1, 1, 0, 0}, {0, 0, 0, 2, 2, 2});
  for (const auto& [true_format, truth] : kResultFiles) {
    for (const auto& [format, found] : kResultFiles) {
      const Json classes = scores("truth/" + truth, "found/" + found)["per_class"];
      EXPECT_DOUBLE_EQ(classes["liver"]["dice"], 2 * 2.0 / 6) << truth << " " << found;
      EXPECT_DOUBLE_EQ(classes["cyst"]["dice"], 2 * 2.0 / 5) << truth << " " << found;
    }
  }
  fs::remove_all(series);
  EXPECT_DOUBLE_EQ(scores("truth/a.rtstruct.dcm", "found/a.seg.dcm")["per_class"]["liver"]["dice"],
                   2 * 2.0 / 6);
  EXPECT_THAT(refusal([&] { scores("truth/a.rtstruct.dcm", "found/a.rtstruct.dcm"); }),
              HasSubstr("is not beside it"));
  scan.frame_of_reference = 2;
  scratch.write("found/other.dcm", scan.rtstruct({bar("liver", 0, 1)}));
  EXPECT_THAT(refusal([&] { scores("truth/a.seg.dcm", "found/other.dcm"); }),
              HasSubstr("another frame of reference"));
}

TEST_F(DicomResults, ALoneStructureIsTheLoneValueOfAMask) {
  clinic::Roi body = bar("BODY", 0, 5);
  body.type = "EXTERNAL";
  scratch.write("p/RS.dcm", scan.rtstruct({body, {"unused"}, bar("GTV", 0, 3)}));
  write_row("p/mask.nii", {0, 255, 255});
  EXPECT_DOUBLE_EQ(scores("p/RS.dcm", "p/mask.nii")["per_class"]["GTV"]["dice"], 2 * 2.0 / 6);
  EXPECT_DOUBLE_EQ(scores("p/mask.nii", "p/RS.dcm")["dice"], 2 * 2.0 / 6);
  // Slicer crops a segmentation to its segments.
  std::string cropped = TestVolume{.size = {2, 1, 1},
                                   .value = [](int, int, int) { return 1; },
                                   .steps = scan.volume.steps,
                                   .origin = scan.step({2, 0, 1})}
                            .nrrd();
  scratch.write("p/a.seg.nrrd", cropped.insert(cropped.find("\n\n"),
                                               "\nSegment0_Name:=GTV\nSegment0_LabelValue:=1"));
  EXPECT_DOUBLE_EQ(scores("p/a.seg.nrrd", "p/mask.nii")["dice"], 2 * 1.0 / 4);
  EXPECT_DOUBLE_EQ(scores("p/RS.dcm", "p/a.seg.nrrd")["dice"], 2 * 2.0 / 6);
}

TEST_F(DicomResults, SeveralStructuresAndValuesNeedTheSameNumbersOrAList) {
  scratch.write("p/RS.dcm", scan.rtstruct({bar("liver", 0, 1), bar("cyst", 2, 2)}));
  write_row("p/same.nii", {1, 1, 2});
  write_row("p/other.nii", {0, 0, 1});
  EXPECT_EQ(scores("p/RS.dcm", "p/same.nii")["dice"], 1);
  EXPECT_EQ(scores("p/same.nii", "p/RS.dcm")["dice"], 1);
  EXPECT_THAT(refusal([&] { scores("p/RS.dcm", "p/other.nii"); }),
              HasSubstr("p/classes.txt, with lines of VALUE NAME"));
  EXPECT_THAT(refusal([&] { scores("p/other.nii", "p/RS.dcm"); }), HasSubstr("(liver, cyst)"));
  scratch.write("p/classes.txt", "1 cyst\n");
  EXPECT_EQ(scores("p/RS.dcm", "p/other.nii")["dice"], 1);
  EXPECT_EQ(scores("p/other.nii", "p/RS.dcm")["dice"], 1);
}

TEST_F(DicomResults, FoldersArePairedByCaseWhateverTheFormats) {
  const std::string series = scan.write(scratch, "data/images/a");
  scratch.write("data/labels/a.dcm", scan.rtstruct({bar("liver", 0, 3)}));
  const at::Tensor mask = at::zeros({1, 3, 5, 6}, at::kByte);
  mask[0][1][0][0] = 1;
  for (const auto& [format, name] : kResultFiles) {
    save(format, series, mask);
    EXPECT_DOUBLE_EQ(scores("data", "out")["dice"], 2 * 1.0 / 5) << format;
  }
  write_row("out/a.nii", {1, 1, 1, 1});
  EXPECT_EQ(scores("data/labels", "out")["dice"], 1);

  scan.write(scratch, "patients/p1/CT");
  scratch.write("patients/p1/RS.dcm", scan.rtstruct({bar("liver", 0, 3)}));
  write_row("found/p1/CT.nii", {1});
  EXPECT_DOUBLE_EQ(scores("patients", "found")["dice"], 2 * 1.0 / 5);
}

}  // namespace
}  // namespace toolkit::test
