// What the boxes and masks in label files mean, and which list names their classes.
#include <numbers>

#include "host/recipe/migration.hpp"
#include "support/dataset_test.hpp"
#include "support/label_cases.hpp"

namespace toolkit::test {
namespace {

class LabelFiles : public Datasets {
 protected:
  std::string class_of(int64_t index, const std::string& split) const {
    return classes().at(field(get(index, split), "labels")[0].item<int64_t>());
  }
  /// Opens the scratch folder as a run of the first recipe version did.
  void open_as_stored(const std::string& format) {
    const Json stored = migrate_with_weights({{"dataset", {{"use", format}}}}, "the test");
    open(to_text(Json{{"dataset", stored["dataset"]}}));
  }

  /// An image of 100x80 whose one object is of the class numbered 0.
  void add_yolo(const std::string& folder, const std::string& stem = "a") const {
    scratch.write_image(fmt::format("images/{}/{}.jpg", folder, stem));
    scratch.write(fmt::format("labels/{}/{}.txt", folder, stem), "0 0.5 0.5 0.2 0.2\n");
  }
  void add_voc(const std::string& objects) const {
    scratch.write_image("a.jpg");
    scratch.write("a.xml", "<annotation><size><width>100</width><height>80</height></size>" +
                               objects + "</annotation>");
  }
  static std::string voc_box(int x0, int y0, int x1, int y1, const std::string& more = "") {
    return fmt::format(
        "<object><name>a</name><bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
        "</bndbox>{}</object>",
        x0, y0, x1, y1, more);
  }
  /// Three pixels, whose mask holds 0, 1 and 2.
  void add_mask(const std::string& image, const std::string& mask) const {
    scratch.write_image(image, 3, 1);
    scratch.write(mask, "P2\n3 1\n255\n0 1 2\n");
  }
};

TEST_F(LabelFiles, EachFoldersListNamesItsOwnYoloLabels) {
  open("{}", label_case("class_lists/data"));
  EXPECT_THAT(classes(), ElementsAre("red", "blue"));
  for (const char* split : {"train", "val"}) {
    EXPECT_EQ(class_of(0, split), "blue") << get(0, split).text("name");
    EXPECT_EQ(class_of(1, split), "red") << get(1, split).text("name");
  }
  EXPECT_THAT(problems(), IsEmpty());
}

TEST_F(LabelFiles, YoloListsCountInSubfoldersInAnyLetterCaseAndWithComments) {
  for (const char* folder : {"train/day", "train/night", "val"}) add_yolo(folder);
  scratch.write("data.yaml", "train: images/train\nval: images/val\nnc: 2\n");
  scratch.write("labels/train/classes.TXT", "# Our classes\ncat\ndog\n");
  scratch.write("labels/train/night/classes.txt", "owl\ncat\n");
  open();
  EXPECT_THAT(classes(), ElementsAre("cat", "dog", "owl"));
  EXPECT_EQ(class_of(0, "train"), "cat");
  EXPECT_EQ(class_of(1, "train"), "owl");
  EXPECT_THAT(problems(),
              ElementsAre(AllOf(HasSubstr("error labels/val: it has no classes.txt"),
                                HasSubstr("train/classes.TXT"), HasSubstr("night/classes.txt"))));
}

TEST_F(LabelFiles, AListThatContradictsTheYamlFileIsAnError) {
  for (const char* folder : {"train", "val"}) add_yolo(folder);
  scratch.write("data.yaml", "train: images/train\nval: images/val\nnames: [cat, dog]\n");
  scratch.write("labels/train/classes.txt", "Cat\nhound\n");
  scratch.write("labels/val/classes.txt", "dog\ncat\n");
  open();
  EXPECT_EQ(class_of(0, "train"), "cat");
  EXPECT_THAT(
      problems(),
      ElementsAre(AllOf(HasSubstr("error labels/val/classes.txt: 'dog' is class 0 here, but 1"),
                        HasSubstr("data.yaml"))));
  open_as_stored("yolo");
  EXPECT_EQ(class_of(0, "val"), "cat");
}

TEST_F(LabelFiles, AYoloSplitWithoutLabelsIsRefusedAndSuchAFolderIsNamed) {
  add_yolo("train");
  for (const char* folder : {"train/night", "val", "test"})
    scratch.write_image(fmt::format("images/{}/b.jpg", folder));
  const auto reports = ElementsAre(
      AllOf(HasSubstr("warning images/test: "), HasSubstr("cannot be the split 'test'")),
      AllOf(HasSubstr("warning images/train/night: "), HasSubstr("labels/train/night")),
      AllOf(HasSubstr("error images/val: "), HasSubstr("labels/val")));
  open();
  EXPECT_THAT(dataset->splits(), ElementsAre("train"));
  EXPECT_EQ(dataset->size("train"), 2);
  EXPECT_THAT(problems(), reports);
}

TEST_F(LabelFiles, TheFolderThatIsTakenForAnAbsentYoloPathIsNamed) {
  add_yolo("train");
  scratch.write("data.yaml", "path: ../absent\ntrain: images/train\nnames: [cat]\n");
  open();
  EXPECT_THAT(problems(),
              ElementsAre("warning data.yaml:1: the path ../absent does not exist, so " +
                          scratch.path() + " is taken for it"));
}

TEST_F(LabelFiles, AYoloLineThatDoesNotFitTheKeypointsIsNoOutline) {
  add_yolo("train");
  scratch.write("labels/train/a.txt", "0 .5 .5 .2 .2 .1 .1 .9 .9\n");
  scratch.write("data.yaml", "train: images/train\nnames: [cat]\nkpt_shape: [2, 3]\n");
  open();
  EXPECT_THAT(problems(), ElementsAre(HasSubstr("a.txt:1: the line has 9 numbers, but with the "
                                                "kpt_shape [2, 3] it needs 11")));
}

TEST_F(LabelFiles, AVocBoxHoldsItsLastPixelButAStoredRunKeepsItsReading) {
  add_voc(voc_box(11, 11, 20, 20) + voc_box(5, 7, 5, 7) + voc_box(1, 1, 100, 80));
  open();
  EXPECT_THAT(numbers(get(0), "boxes"), Near({10, 10, 20, 20, 4, 6, 5, 7, 0, 0, 100, 80}));
  EXPECT_THAT(problems(), IsEmpty());
  open_as_stored("voc");
  EXPECT_THAT(numbers(get(0), "boxes"), Near({10, 10, 19, 19, 0, 0, 99, 79}));
}

TEST_F(LabelFiles, VocMapAddsNoSecondPixel) {
  // Ten pixels by ten, of which 4.8 columns are found: 0.48, and with a pixel more 0.53.
  const Metric metric(session, {{"use", "voc_map"}}, yaml("classes: [a]"));
  Record found = boxes_sample(1, 1, {10, 10, 14.8, 20}, {0});
  found.set({"scores", tensor({1}, {1})});
  EXPECT_EQ(
      metric.summarize({metric.tally(boxes_sample(1, 1, {10, 10, 20, 20}, {0}), found)})["mAP"], 0);
}

TEST_F(LabelFiles, ARotatedCocoBoxBecomesItsHull) {
  open("{}", label_case("rotated_boxes/data"));
  EXPECT_THAT(numbers(get(0), "boxes"), Near({43, 18, 53, 78}));
  EXPECT_THAT(numbers(get(1), "boxes"), Near({20, 30, 60, 50}));
  EXPECT_THAT(problems(), IsEmpty());
}

TEST_F(LabelFiles, ARotatedVocBoxBecomesItsHullWithinTheImage) {
  const std::string upright =
      "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>";
  add_voc(voc_box(21, 36, 80, 45, upright) + voc_box(21, 1, 80, 10, upright) +
          "<object><name>a</name><robndbox><cx>50</cx><cy>40</cy><w>20</w><h>20</h>"
          "<angle>0.785398163</angle></robndbox></object>");
  open();
  const double half = 10 * std::numbers::sqrt2;
  EXPECT_THAT(numbers(get(0), "boxes"),
              Near({45, 10, 55, 70, 45, 0, 55, 35, 50 - half, 40 - half, 50 + half, 40 + half}));
  EXPECT_THAT(problems(), IsEmpty());
}

TEST_F(LabelFiles, LabelmesCocoExportIsReadWithoutItsBackground) {
  scratch.write_image("JPEGImages/a.jpg");
  scratch.write_image("Visualization/a.jpg");
  scratch.write("annotations.json", R"({"type": "instances",
      "images": [{"id": 0, "file_name": "JPEGImages\\a.jpg", "url": null}],
      "categories": [{"id": 0, "name": "_background_", "supercategory": null}, {"id": 1, "name": "cup"}],
      "annotations": [{"image_id": 0, "category_id": 0, "bbox": [0, 0, 9, 9]},
                      {"image_id": 0, "category_id": 1, "bbox": [1, 2, 3, 4], "attributes": {"rotation": "left"}}]})");
  open();
  EXPECT_THAT(classes(), ElementsAre("cup"));
  EXPECT_THAT(numbers(get(0), "boxes"), Near({1, 2, 4, 6}));
  EXPECT_THAT(problems(), IsEmpty());
  open_as_stored("coco");
  EXPECT_THAT(classes(), ElementsAre("_background_", "cup"));
}

TEST_F(LabelFiles, AccentsMatchHoweverTheyAreStored) {
  const auto write = [&](const std::string& split, const std::string& word) {
    scratch.write_image(split + "/e\u0301.jpg");
    scratch.write(split + "/_annotations.coco.json",
                  fmt::format(R"({{"images": [{{"id": 1, "file_name": "{0}.jpg"}}],
        "categories": [{{"id": 1, "name": "{0}"}}],
        "annotations": [{{"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4]}}]}})",
                              word));
  };
  write("train", "\u00E9");
  write("val", "e\u0301");
  open();
  EXPECT_THAT(classes(), ElementsAre("\u00E9"));
  EXPECT_EQ(class_of(0, "train"), class_of(0, "val"));
}

TEST_F(LabelFiles, ANoBreakSpaceIsASpaceInANameAndIsNamedInYaml) {
  for (const auto& [stem, space] : {std::pair{"a", " "}, {"b", "\u00A0"}}) {
    scratch.write_image(fmt::format("voc/{}.jpg", stem));
    std::string box = voc_box(1, 1, 9, 9);
    box.replace(box.find(">a<"), 3, fmt::format(">red{}cup<", space));
    scratch.write(fmt::format("voc/{}.xml", stem), "<annotation>" + box + "</annotation>");
  }
  open("{}", scratch / "voc");
  EXPECT_THAT(classes(), ElementsAre("red cup"));
  const std::string text = "train:\u00A0images\nnc: 1\n";
  EXPECT_THAT(refusal([&] { open("{}", scratch.write("data.yaml", text)); }),
              HasSubstr("no-break space"));
  EXPECT_THAT(refusal([&] { yaml(text); }), HasSubstr("line 1 has a no-break space"));
}

TEST_F(LabelFiles, MasksAreReadInVocsLayout) {
  open("{}", label_case("voc_masks/data"));
  EXPECT_EQ(dataset->size("train"), 2);
  EXPECT_THAT(classes(), ElementsAre("cup", "plate"));
  EXPECT_EQ(
      std::max(field(get(0), "mask").max().item<int>(), field(get(1), "mask").max().item<int>()),
      2);
  EXPECT_THAT(problems(), IsEmpty());
}

TEST_F(LabelFiles, VocsListsSplitItsMasksAndItsBoxesComeFirst) {
  for (const std::string stem : {"a", "b"})
    add_mask("JPEGImages/" + stem + ".jpg", "SegmentationClass/" + stem + ".png");
  scratch.write_image("JPEGImages/only_boxes.jpg");
  scratch.write("ImageSets/Segmentation/train.txt", "b\r\n");
  scratch.write("ImageSets/Segmentation/val.txt", "a.jpg\r\n");
  open();
  EXPECT_EQ(get(0).text("name"), "JPEGImages/b.jpg");
  EXPECT_EQ(get(0, "val").text("name"), "JPEGImages/a.jpg");
  EXPECT_THAT(problems(), IsEmpty());
  scratch.write("Annotations/a.xml", "<annotation/>");
  open();
  EXPECT_EQ(dataset->info().name, "voc");
  open("dataset: {use: image_masks}");
  EXPECT_THAT(numbers(get(0), "mask"), Near({0, 1, 2}));
}

TEST_F(LabelFiles, EachSplitsListNamesItsOwnMasks) {
  for (const std::string split : {"train", "val"})
    add_mask(split + "/images/a.jpg", split + "/masks/a.png");
  scratch.write_image("test/images/a.jpg");
  scratch.write("train/classes.txt", "cup\nplate\n");
  scratch.write("val/classes.TXT", "fork\ncup\n");
  open();
  EXPECT_THAT(classes(), ElementsAre("cup", "plate", "fork"));
  EXPECT_THAT(numbers(get(0), "mask"), Near({0, 1, 2}));
  EXPECT_THAT(numbers(get(0, "val"), "mask"), Near({0, 3, 1}));
  EXPECT_THAT(problems(), ElementsAre(HasSubstr("warning test/images: it has no folder of masks")));
  open_as_stored("image_masks");
  EXPECT_THAT(classes(), ElementsAre("class_1", "class_2"));
}

}  // namespace
}  // namespace toolkit::test
