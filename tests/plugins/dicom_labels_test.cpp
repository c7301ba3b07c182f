// RTSTRUCT and SEG files as labels to train on.
#include "support/clinic_test.hpp"

namespace toolkit::test {
namespace {

using clinic::around;

class DicomLabels : public ClinicTest {
 protected:
  std::string drawn(const std::vector<clinic::Contour>& contours) {
    return drawing(mask_from(scan.rtstruct({{"liver", contours}}))[0][1]);
  }
  Json classes_in(const std::string& folder = "data") {
    return open("{}", scratch / folder)->description()["classes"];
  }
  static clinic::Roi dot(const std::string& name, int x) {
    return {name, {{1, around(x, 0, x, 0)}}};
  }
};

TEST_F(DicomLabels, AVoxelIsInsideIfItsCentreIsOnEveryKindOfGrid) {
  clinic::Scan falling = scan;
  falling.volume.steps[2][2] *= -1;
  clinic::Scan tilted = scan;
  tilted.volume.steps[2][1] = 0.9;
  for (const clinic::Scan& own : {clinic::Scan(), clinic::oblique_scan(), falling, tilted}) {
    scan = own;
    // The triangle x > 0.5, y > -0.5, x + y < 4.25.
    const at::Tensor mask =
        mask_from(scan.rtstruct({{"liver", {{0, {{0.5, -0.5}, {4.75, -0.5}, {0.5, 3.75}}}}}}));
    const int64_t z = scan.volume.steps[2][2] < 0 ? 2 : 0;
    EXPECT_EQ(field(first_case(), "image")[0][z][0][0].item<int>(), scan.volume.value(0, 0, 0));
    EXPECT_EQ(drawing(mask[0][z]), ".1111. .111.. .11... .1.... ......");
    EXPECT_EQ(mask.sum().item<int>(), 10);
    EXPECT_EQ(problem_list(), "");
  }
}

TEST_F(DicomLabels, AHoleIsKeptHoweverItIsDrawn) {
  const std::string ring = "11111. 1...1. 1...1. 1...1. 11111.";
  EXPECT_EQ(drawn({{1, around(0, 0, 4, 4)}, {1, around(1, 1, 3, 3)}}), ring);
  EXPECT_EQ(drawn({{1, around(1, 1, 3, 3), "CLOSEDPLANAR_XOR"},
                   {1, around(0, 0, 4, 4), "CLOSEDPLANAR_XOR"}}),
            ring);
  // The keyhole runs through the centre of the voxel (2, 0).
  const clinic::Polygon keyhole{{-0.5, -0.5}, {2, -0.5},   {2, 0.5},   {0.5, 0.5},
                                {0.5, 3.5},   {3.5, 3.5},  {3.5, 0.5}, {2, 0.5},
                                {2, -0.5},    {4.5, -0.5}, {4.5, 4.5}, {-0.5, 4.5}};
  EXPECT_EQ(drawn({{1, keyhole}}), ring);
  EXPECT_EQ(drawn({{1, around(0, 0, 4, 4)}, {1, around(1, 1, 3, 3)}, {1, around(2, 2, 2, 2)}}),
            "11111. 1...1. 1.1.1. 1...1. 11111.");
}

TEST_F(DicomLabels, ContoursThroughCentresKeepThoseVoxelsAndACopyCutsNothingOut) {
  const clinic::Polygon traced{{1, 1}, {3, 1}, {3, 3}};
  EXPECT_EQ(drawn({{1, traced}, {1, traced}, {1, {{5, 4}}}}), "...... .111.. ..11.. ...1.. .....1");
}

TEST_F(DicomLabels, PointsLinesEmptyRoisAndPlanningAidsAreNoClasses) {
  const at::Tensor mask =
      mask_from(scan.rtstruct({{"BODY", {{1, around(0, 0, 5, 4)}}, "EXTERNAL"},
                               {"Couch", {{1, around(0, 4, 5, 4)}}, "SUPPORT"},
                               {"Iso", {{0.4, {{2, 2}}, "POINT"}}},
                               {"Wire", {{1, around(1, 1, 3, 3), "OPEN_PLANAR"}}},
                               {"Unused"},
                               dot("GTV", 2)}));
  EXPECT_EQ(classes_in(), Json({"GTV"}));
  EXPECT_EQ(mask.sum().item<int>(), 1);
  scratch.write("data/classes.txt", "body\n");
  EXPECT_EQ(field(first_case(), "mask").sum().item<int>(), 30);
}

TEST_F(DicomLabels, OverlapsGetLayersWithTheSmallerStructureFirst) {
  const at::Tensor mask = mask_from(
      scan.rtstruct({{"liver", {{1, around(0, 0, 3, 1)}}}, {"tumour", {{1, around(3, 1, 4, 1)}}}}));
  ASSERT_EQ(mask.size(0), 2);
  EXPECT_EQ(drawing(mask[0][1]), "1111.. 11122. ...... ...... ......");
  EXPECT_EQ(drawing(mask[1][1]), "...... ...1.. ...... ...... ......");
}

TEST_F(DicomLabels, AListChoosesStructuresByNameAndAMissingOneIsNotAnnotated) {
  for (const auto& rois : std::vector<std::vector<clinic::Roi>>{
           {dot("PTV", 0), dot("Parotid L", 1), dot("Brainstem", 2)},
           {dot("parotid-l", 3), {"BRAINSTEM"}},
           {dot("PTV", 0)}}) {
    scan.write(scratch, fmt::format("data/p{}", scan.patient));
    scratch.write(fmt::format("data/p{}/RS.1.2.3", scan.patient), scan.rtstruct(rois));
    ++scan.patient;
  }
  EXPECT_EQ(classes_in(), Json({"PTV", "Parotid L", "Brainstem"}));
  const auto expect_chosen = [&](const Dataset& dataset) {
    EXPECT_EQ(drawing(field(dataset.get("train", 0), "mask")[0][1]).substr(0, 6), ".21...");
    EXPECT_THAT(numbers(dataset.get("train", 0), "annotated"), Near({1, 1}));
    EXPECT_EQ(drawing(field(dataset.get("train", 1), "mask")[0][1]).substr(0, 6), "...2..");
    EXPECT_THAT(numbers(dataset.get("train", 1), "annotated"), Near({0, 1}));
    EXPECT_THAT(refusal([&] { dataset.get("train", 2); }),
                AllOf(HasSubstr("none of the classes"), HasSubstr("'PTV'")));
  };
  const Json tree{
      {"data", {{"path", scratch / "data"}, {"classes", Strings{"brainstem", "Parotid_L"}}}}};
  expect_chosen(*open_dataset(session, with_dataset(session, {tree, registry})));
  scratch.write("data/classes.txt", "brainstem\nParotid_L\n");
  expect_chosen(*open("{}", scratch / "data"));
  EXPECT_THAT(problem_list(), HasSubstr("warning data/p2/RS.1.2.3: it lacks 'brainstem'"));
}

TEST_F(DicomLabels, ARoisNumberCountsOnlyWithoutNames) {
  scratch.write("data/classes.txt", "1 class_1\n2 spleen\n");
  const at::Tensor mask = mask_from(scan.rtstruct({dot("spleen", 0), dot("kidney", 1)}));
  EXPECT_EQ(drawing(mask[0][1]).substr(0, 2), "2.");
  const Record numbered = open("segment_names: false", scratch / "data")->get("train", 0);
  EXPECT_EQ(drawing(field(numbered, "mask")[0][1]).substr(0, 2), "12");
}

TEST_F(DicomLabels, NamesAreReadInTheirCharacterSets) {
  // The bytes are those of Python's codecs.
  for (const auto& [set, bytes, name] :
       std::vector<std::array<std::string, 3>>{{"ISO_IR 100",
                                                "R\xFC"
                                                "ckenmark",
                                                "Rückenmark"},
                                               {"ISO_IR 192", "Rückenmark", "Rückenmark"},
                                               {"",
                                                "R\xFC"
                                                "ckenmark",
                                                "Rückenmark"},
                                               {"ISO_IR 144", "\xBF\xD5\xE7\xD5\xDD\xEC", "Печень"},
                                               {"GB18030", "\xB8\xCE\xD4\xE0", "肝脏"},
                                               {"\\ISO 2022 IR 87", "\x1B$B4NB!\x1B(B_1", "肝臓_1"},
                                               {"\\ISO 2022 IR 149", "\x1B$)C\xB0\xA3", "간"}}) {
    scan.more[0x00080005] = {"CS", set};
    mask_from(scan.rtstruct({dot(bytes, 0)}));
    EXPECT_EQ(classes_in(), Json({name})) << set;
  }
  scan.more[0x00080005] = {"CS", "ISO_IR 100"};
  scratch.write("data/classes.txt", "ösophagus\n");
  EXPECT_EQ(mask_from(scan.rtstruct({dot("\xD6SOPHAGUS", 0)})).sum().item<int>(), 1);
}

TEST_F(DicomLabels, SegFramesMayBeOmittedCroppedAndTurned) {
  scan = clinic::oblique_scan();
  // Nine bits a frame, so the second begins within a byte.
  const at::Tensor mask = mask_from(scan.seg({{"liver", "absent", "cyst"},
                                              3,
                                              {{3, {1, 2, 2}, {1, 0, 0, 0, 0, 0, 0, 0, 0}},
                                               {1, {1, 2, 2}, {1, 1, 1, 0, 0, 1, 0, 0, 1}}}}));
  EXPECT_EQ(drawing(mask[0][2]), "...... ...... .311.. ...1.. ...1..");
  EXPECT_EQ(drawing(mask[1][2]), "...... ...... .1.... ...... ......");
  EXPECT_EQ(mask.ne(0).sum().item<int>(), 6);
  EXPECT_THAT(numbers(first_case(), "annotated"), Near({1, 1, 1}));

  // Its rows run against the scan's y, and its columns along z.
  const at::Tensor turned = mask_from(scan.seg(
      {{"liver"}, 2, {{1, {4, 3, 0}, {1, 1, 0, 1}}}, "BINARY", {{{0, -1, 0}, {0, 0, 1}}}}));
  EXPECT_THAT(numbers(turned[0].nonzero()), Near({0, 2, 4, 0, 3, 4, 1, 2, 4}));
}

TEST_F(DicomLabels, AFractionCountsFromOneHalfAndALabelMapByItsValues) {
  const auto first_row = [&](const clinic::Seg& seg) {
    return drawing(mask_from(scan.seg(seg))[0][0]).substr(0, 6);
  };
  EXPECT_EQ(first_row({{"a"}, 4, {{1, {}, {1, 99, 100, 200}}}, "FRACTIONAL"}), "..11..");
  EXPECT_EQ(first_row({{"a", "b"}, 4, {{1, {}, {2, 0, 1, 2}}}, "LABELMAP"}), "2.12..");
  EXPECT_THAT(refusal([&] { first_row({{"a"}, 2, {{1, {}, {1, 3}}}, "LABELMAP"}); }),
              HasSubstr("holds segment 3, which it does not describe"));
}

TEST_F(DicomLabels, WhatIsNotOnTheScansGridIsRefusedOrNamed) {
  const auto refused = [&](const std::string& bytes) { return refusal([&] { mask_from(bytes); }); };
  EXPECT_THAT(refused(scan.rtstruct({{"a", {{0.5, around(0, 0, 1, 1)}}}})),
              HasSubstr("'a' lies between the scan's slices"));
  EXPECT_THAT(refused(clinic::oblique_scan().rtstruct({{"a", {{0, around(0, 0, 9, 9)}}}})),
              HasSubstr("at an angle"));
  EXPECT_THAT(refused(scan.rtstruct({{"a", {{7, around(0, 0, 1, 1)}}}})),
              HasSubstr("lie outside the scan"));
  EXPECT_THAT(
      refused(scan.seg({{"a"}, 2, {{1, {}, {1, 1, 1, 1}}}, "BINARY", {{{2, 0, 0}, {0, 2, 0}}}})),
      HasSubstr("pixels of another size"));
  problem_list();
  EXPECT_EQ(drawn({{1, around(4, -3, 9, 0)}, {5, around(0, 0, 1, 1)}}),
            "....11 ...... ...... ...... ......");
  EXPECT_THAT(problem_list(), HasSubstr("'liver' reaches beyond the scan"));
  scan.volume.size[2] = 5;
  drawn({{0, around(0, 0, 1, 1)}, {2, around(0, 0, 1, 1)}, {4, around(0, 0, 1, 1)}});
  EXPECT_THAT(problem_list(), HasSubstr("on no two neighbouring slices"));
}

TEST_F(DicomLabels, AFileThatIsCutShortIsNeverReadAsLess) {
  scan.volume.size[2] = 2;
  const clinic::Seg seg{
      {"a"}, 4, {{1, {}, std::vector(16, 1)}, {1, {0, 0, 1}, std::vector(16, 1)}}};
  for (const std::string& bytes :
       {scan.rtstruct({{"a", {{0, around(0, 0, 1, 1)}, {1, around(0, 0, 2, 1)}}}}),
        scan.seg(seg)}) {
    const at::Tensor whole = mask_from(bytes);
    const auto dataset = open("{}", scratch / "data");
    size_t refused = 0;
    for (size_t size = 0; size < bytes.size(); ++size) {
      scratch.write("data/p1/labels.dcm", bytes.substr(0, size));
      try {
        ASSERT_TRUE(field(dataset->get("train", 0), "mask").equal(whole)) << size;
      } catch (const InputError& error) {
        ASSERT_THAT(error.what(), HasSubstr("labels.dcm")) << size;
        ++refused;
      }
    }
    EXPECT_GT(refused, bytes.size() * 9 / 10);
  }
}

TEST_F(DicomLabels, LabelsMayBeAFileOrAFolderBesideLabelVolumes) {
  scratch.write("data/classes.txt", "liver\ncyst\n");
  for (const char* name : {"a", "b", "c", "d"})
    scan.write(scratch, std::string("data/images/") + name);
  scratch.write("data/labels/a.dcm", scan.rtstruct({dot("liver", 0)}));
  scratch.write("data/labels/b/1", scan.rtstruct({dot("liver", 1)}));
  scratch.write("data/labels/b/2", scan.seg({{"cyst"}, 1, {{1, {2, 0, 1}, {1}}}}));
  scratch.write("data/labels/c.seg.dcm", scan.seg({{"cyst"}, 1, {{1, {3, 0, 1}, {1}}}}));
  TestVolume labels = scan.volume;
  labels.value = [](int x, int, int) { return x == 4 ? 2 : 0; };
  scratch.write("data/labels/d.nii", labels.nifti());
  scratch.write("data/images/e.nii", scan.volume.nifti());
  scratch.write("data/labels/e.rtstruct.dcm", scan.rtstruct({dot("liver", 5)}));
  const auto rows = [&] {
    const auto dataset = open("{}", scratch / "data");
    Strings all;
    for (int64_t i = 0; i < dataset->size("train"); ++i) {
      const Record sample = dataset->get("train", i);
      all.push_back(sample.text("stem") + " " + drawing(field(sample, "mask")[0][1]).substr(0, 6));
    }
    return all;
  };
  EXPECT_THAT(rows(), ElementsAre("a 1.....", "b .12...", "c ...2..", "d ....2.", "e .....1"));
  EXPECT_THAT(problem_list(), Not(HasSubstr("error")));
  fs::remove(scratch / "data/classes.txt");
  EXPECT_THAT(refusal([&] { rows(); }), HasSubstr("d.nii does not; list the classes"));
  for (const char* name : {"images/d", "labels/d.nii", "images/e.nii", "labels/e.rtstruct.dcm"})
    fs::remove_all(scratch / "data/" + name);
  EXPECT_THAT(rows(), ElementsAre("a 1.....", "b .12...", "c ...2.."));
  scratch.write("data/labels/b/3", scan.rtstruct({dot("Liver", 2)}));
  EXPECT_THAT(refusal([&] { rows(); }), HasSubstr("b/3: 1 has 'Liver' for the same scan too"));
}

TEST_F(DicomLabels, AmongAPatientsSeriesTheOneReferredToIsTaken) {
  clinic::Scan other = scan;
  other.series = 2;
  scan.write(scratch, "data/train/p1/study/CT");
  other.write(scratch, "data/train/p1/study/PET");
  scratch.write("data/train/p1/study/RS/1-1.dcm", other.rtstruct({dot("a", 0)}));
  scan.write(scratch, "data/train/p2/CT");
  scan.write(scratch, "data/test/p3/images");
  scratch.write("data/test/p3/labels/RS.dcm", scan.rtstruct({dot("a", 0)}));
  const auto dataset = open("{}", scratch / "data");
  EXPECT_EQ(dataset->size("train"), 1);
  EXPECT_EQ(dataset->name("train", 0), "train/p1/study/PET");
  EXPECT_EQ(dataset->get("test", 0).text("stem"), "p3/images");
  EXPECT_EQ(problem_list(),
            "warning data/train/p2: no RTSTRUCT or SEG is of its series, so it is left out");
  EXPECT_EQ(open("{}", scratch / "data/train/p1/study")->name("train", 0), "PET");

  other.series = 3;
  scratch.write("data/train/p1/study/RS/1-1.dcm", other.rtstruct({dot("a", 0)}));
  EXPECT_THAT(refusal([&] { open("{}", scratch / "data/train/p1"); }),
              HasSubstr("it may be of the series in"));
}

TEST_F(DicomLabels, AnotherFrameOfReferenceIsRefusedAndAnotherSeriesInTheSameIsNamed) {
  clinic::Scan other = scan;
  other.series = 2;
  EXPECT_EQ(mask_from(other.rtstruct({dot("a", 0)})).sum().item<int>(), 1);
  EXPECT_THAT(problem_list(), HasSubstr("warning data/p1/labels.dcm: it refers to another series"));
  other.frame_of_reference = 2;
  scan.write(scratch, "paired/images/a");
  for (const std::string& bytes :
       {other.rtstruct({dot("a", 0)}), other.seg({{"a"}, 1, {{1, {}, {1}}}})}) {
    const auto message =
        AllOf(HasSubstr("another series or frame of reference"), Not(HasSubstr(clinic::kUidRoot)));
    EXPECT_THAT(refusal([&] { mask_from(bytes); }), message);
    scratch.write("paired/labels/a.dcm", bytes);
    EXPECT_THAT(refusal([&] { classes_in("paired"); }), message);
  }
}

TEST_F(DicomLabels, ADatasetThatKeepsItsDicomOriginalsKeepsItsFormat) {
  mask_from(scan.rtstruct({dot("a", 0)}));
  scratch.write_image("data/images/a.ppm", 3, 1);
  write_grey("data/masks/a.pgm", {0, 255, 0}, 3);
  EXPECT_EQ(open("{}", scratch / "data")->info().name, "image_masks");
}

TEST_F(DicomLabels, TheSarcomasStructureSetsGiveTheirPublishersMasks) {
  SKIP_WITHOUT_REAL_DATA();
  const auto dataset = open("{}", real_data("sarcoma"));
  EXPECT_EQ(dataset->description()["classes"], Json({"GTV_Mass_CT"}));
  ASSERT_EQ(dataset->size("train"), 2);
  for (const int64_t index : {0, 1}) {
    const Record published =
        read_path(real_data(fmt::format("sarcoma/STS_00{}/mask.nii.gz", index + 1)));
    const at::Tensor mask = field(dataset->get("train", index), "mask");
    const at::Tensor& expected = field(published, "image");
    EXPECT_GT(2 * mask.mul(expected).sum().item<double>() / mask.add(expected).sum().item<double>(),
              0.999);
  }
}

}  // namespace
}  // namespace toolkit::test
