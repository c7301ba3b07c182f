#include <set>

#include "host/pack/open_dataset.hpp"
#include "support/dataset_test.hpp"

namespace toolkit::test {
namespace {

class Coco : public Datasets {
 protected:
  std::string write(const std::string& annotations,
                    const std::string& file = "annotations/instances_train2017.json") const {
    scratch.write_image("train2017/a.jpg");
    scratch.write_image("train2017/b.jpg");
    return scratch.write(file,
                         R"({"categories": [{"id": 18, "name": "dog"}, {"id": 3, "name": "car"}],
      "images": [{"id": 9000000000, "file_name": "b.jpg"}, {"id": 7, "file_name": "a.jpg", "width": 100, "height": 80}],
      "annotations": [)" + annotations +
                             "]}");
  }
};

TEST_F(Coco, GappedIdsBecomeLabelsAndImagesWithoutObjectsStay) {
  write(
      R"({"image_id": 7, "category_id": 18, "bbox": [1.5, 2, 10, 20], "area": 77, "segmentation": [[1, 2]]},
           {"image_id": 7, "category_id": 3, "bbox": [0, 0, 50, 50], "iscrowd": 1})");
  open();
  EXPECT_THAT(classes(), ElementsAre("car", "dog"));
  EXPECT_EQ(dataset->description()["category_ids"], yaml("[3, 18]"));
  EXPECT_THAT(numbers(get(0), "boxes"), Near({1.5, 2, 11.5, 22, 0, 0, 50, 50}));
  EXPECT_THAT(numbers(get(0), "labels"), Near({1, 0}));
  EXPECT_THAT(numbers(get(0), "areas"), Near({77, 2500}));
  EXPECT_THAT(numbers(get(0), "crowd"), Near({0, 1}));
  EXPECT_EQ(get(1).text("image_id"), "9000000000");
  EXPECT_EQ(field(get(1), "boxes").sizes(), at::IntArrayRef({0, 4}));
  EXPECT_THAT(problems(), IsEmpty());
}

TEST_F(Coco, FixedClassesAreMatchedByName) {
  write(R"({"image_id": "7", "category_id": 18.0, "bbox": ["1", 2, 10, 20]})");
  open("data: {classes: [dog, cat]}");
  EXPECT_THAT(numbers(get(0), "labels"), Near({0}));
  EXPECT_EQ(dataset->description()["category_ids"], yaml("[18, 19]"));
  open("data: {classes: [cat]}");
  EXPECT_THAT(problems(), ElementsAre(HasSubstr("the class 'dog'")));
}

TEST_F(Coco, EachFaultyAnnotationIsNamed) {
  write(
      R"({"image_id": 8, "category_id": 3, "bbox": [1, 1, 5, 5]}, {"image_id": 7, "category_id": 4, "bbox": [1, 1, 5, 5]},
           {"image_id": 7, "category_id": 3, "bbox": [1, 1, 5]}, {"image_id": 7, "category_id": 3, "bbox": [9, 1, -5, 5]},
           {"image_id": 7, "category_id": 3, "bbox": [200, 1, 5, 5]}, {"image_id": 7, "category_id": 3, "bbox": [90, 1, 11, 5]},
           {"image_id": 7, "category_id": 3, "bbox": [80, 1, 40, 5]})");
  fs::remove(scratch / "train2017/b.jpg");
  open();
  EXPECT_THAT(problems(),
              ElementsAre(HasSubstr("b.jpg does not exist"),
                          HasSubstr("annotations[0] of image 8: 'images' has none"),
                          HasSubstr("none with the id '4'"), HasSubstr("needs a 'bbox'"),
                          HasSubstr("ends before it begins"),
                          AllOf(HasSubstr("error"), HasSubstr("lies outside")),
                          AllOf(HasSubstr("warning"), HasSubstr("clipped")),
                          AllOf(HasSubstr("error"), HasSubstr("reaches far out"))));
  EXPECT_THAT(numbers(get(0), "boxes"), Near({90, 1, 100, 6}));
  open("dataset: {overhang: 0.2}");
  EXPECT_THAT(numbers(get(0), "boxes"), Near({90, 1, 100, 6, 80, 1, 100, 6}));
}

TEST_F(Coco, BrokenJsonIsRefusedWithItsLine) {
  write("\n{\"image_id\": 7, \"bbox\": [1, 2, 3, \"wide\"]}");
  EXPECT_THAT(refusal([&] { open(); }),
              HasSubstr("instances_train2017.json:4: not valid COCO JSON: 'wide' is not a number"));
  const std::string whole = read_bytes(write(""));
  for (const std::string& text :
       {whole.substr(0, whole.size() / 2), whole.substr(0, whole.size() - 1), whole + whole,
        std::string()}) {
    scratch.write("annotations/instances_train2017.json", text);
    EXPECT_THAT(refusal([&] { open(); }), HasSubstr("not valid"));
  }
}

TEST_F(Coco, AnnotationsMayLieBesideTheirImagesOrBeNamedDirectly) {
  scratch.write_image("valid/a.jpg");
  scratch.write_image("valid/b.jpg");
  write("", "valid/_annotations.coco.json");
  open();
  EXPECT_THAT(dataset->splits(), ElementsAre("val"));
  open("{}", write("", "train2017/mine.json"));
  EXPECT_EQ(dataset->size("train"), 2);
}

TEST_F(Coco, AStalePathIsMendedOnlyIfItsFileNameIsUnique) {
  write("");
  scratch.write("annotations/instances_train2017.json",
                R"({"images": [{"id": 1, "file_name": "a.jpg"},
      {"id": 2, "file_name": "cam2/a.jpg"}, {"id": 3, "file_name": "C:\\old\\b.jpg"}]})");
  open();
  EXPECT_THAT(problems(), ElementsAre(HasSubstr("1 images are not at their paths"),
                                      HasSubstr("cam2/a.jpg does not exist")));
  EXPECT_EQ(get(1).text("name"), "train2017/b.jpg");
}

TEST_F(Coco, CvatsExportIsReadWithItsEmptyFieldsAndItsSubsets) {
  const std::string text = R"({"licenses": [{"name": "", "id": 0, "url": ""}], "info": {"year": ""},
      "categories": [{"id": 1, "name": "dog", "supercategory": ""}],
      "images": [{"id": 1, "width": 100, "height": 80, "file_name": "a.jpg", "date_captured": 0}],
      "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "segmentation": [], "area": 200.0,
        "bbox": [1.0, 2.0, 10.0, 20.0], "iscrowd": 0, "attributes": {"occluded": false}}]})";
  for (const auto& [subset, image] : {std::pair{"default", "images/a.jpg"},
                                      {"default", "images/default/a.jpg"},
                                      {"Train", "images/Train/a.jpg"}}) {
    const Scratch folder;
    folder.write(fmt::format("annotations/instances_{}.json", subset), text);
    folder.write_image(image);
    open("{}", folder.path());
    EXPECT_EQ(get(0).text("name"), image);
    EXPECT_THAT(numbers(get(0), "boxes"), Near({1, 2, 11, 22}));
  }
  EXPECT_THAT(problems(), IsEmpty());
}

TEST_F(Coco, RoboflowsHeadingIsNoClassUnlessABoxHasIt) {
  const auto write_split = [&](const std::string& split, const std::string& heading, int category) {
    scratch.write_image(split + "/a_jpg.rf.0f.jpg");
    scratch.write(split + "/_annotations.coco.json", fmt::format(R"({{"categories": [
        {{"id": 0, "name": "{0}", "supercategory": "none"}},
        {{"id": 1, "name": "cat", "supercategory": "{0}"}}, {{"id": 2, "name": "dog", "supercategory": "{0}"}}],
        "images": [{{"id": 0, "file_name": "a_jpg.rf.0f.jpg", "height": 80, "width": 100}}],
        "annotations": [{{"id": 0, "image_id": 0, "category_id": {1}, "bbox": [1, 2, 3, 4]}}]}})",
                                                                 heading, category));
  };
  for (const char* heading : {"pets", "dog"}) {
    write_split("train", heading, 2);
    write_split("valid", heading, 1);
    open();
    EXPECT_THAT(classes(), ElementsAre("cat", "dog"));
    EXPECT_EQ(dataset->description()["category_ids"], yaml("[1, 2]"));
    EXPECT_THAT(numbers(get(0), "labels"), Near({1}));
    EXPECT_THAT(numbers(get(0, "val"), "labels"), Near({0}));
  }
  write_split("train", "pets", 0);
  open();
  EXPECT_THAT(classes(), ElementsAre("pets", "cat", "dog"));
  EXPECT_THAT(problems(), IsEmpty());
}

TEST_F(Coco, LabelStudiosResultIsReadWithItsServersPathsAndIdsOfAnyKind) {
  for (const char* name : {"images/1f-a.jpg", "images/b.JPG", "images/c.jpg"})
    scratch.write_image(name);
  scratch.write("result.json",
                R"({"categories": [{"id": 0, "name": "cat"}, {"id": "x", "name": "dog"}],
      "images": [{"id": 0, "file_name": "\/label-studio\/media\/upload\/1\/1f-a.jpg", "width": null},
                 {"id": "second", "file_name": "images\\b.jpg"}],
      "annotations": [{"image_id": 0, "category_id": 0, "bbox": [1, 2, 3, 4], "ignore": 0},
                      {"image_id": "second", "category_id": "x", "bbox": [5, 6, 7, 8]}]})");
  open();
  EXPECT_THAT(classes(), ElementsAre("cat", "dog"));
  EXPECT_THAT(numbers(get(0), "boxes"), Near({1, 2, 4, 6}));
  EXPECT_THAT(numbers(get(0), "labels"), Near({0}));
  EXPECT_EQ(get(1).text("name"), "images/b.JPG");
  EXPECT_THAT(numbers(get(1), "labels"), Near({1}));
  EXPECT_THAT(
      problems(),
      ElementsAre(HasSubstr("warning result.json: 2 images are not at their paths"),
                  "warning images: 1 images, such as c.jpg, are listed nowhere, and are not used"));
}

TEST_F(Coco, AnImageOfAnotherSizeThanItsAnnotationsIsRefused) {
  write("");
  scratch.write_image("train2017/a.jpg", 80, 100);
  open();
  EXPECT_THAT(refusal([&] { get(0); }),
              HasSubstr("a.jpg: the image is 80x100, but its annotations are for 100x80"));
}

class Voc : public Datasets {
 protected:
  static std::string object(const std::string& name, const std::string& corners,
                            const std::string& more = "") {
    const Strings edges = split(corners, ' ');
    return fmt::format(
        "\n<object><name>{}</name>{}<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</"
        "ymax></bndbox></object>",
        name, more, edges[0], edges[1], edges[2], edges[3]);
  }
  void add(const std::string& xml, const std::string& image, const std::string& contents) const {
    scratch.write(xml, "<annotation>" + contents + "</annotation>");
    scratch.write_image(image);
  }
};

TEST_F(Voc, TheStandardLayoutHasTheSplitsOfItsImageSets) {
  const std::string part = "<part><name>head</name><bndbox><xmin>5</xmin></bndbox></part>";
  add("Annotations/b.xml", "JPEGImages/b.jpg",
      object("dog", "11 21 31 41", part) +
          object("cat", "0 0 10.5 80", "<difficult>1</difficult>"));
  add("Annotations/a.xml", "JPEGImages/a.JPG", "<filename>old name.jpg</filename>");
  scratch.write("ImageSets/Main/train.txt",
                "\xEF\xBB\xBF"
                "b\r\n\r\na \r\n");
  scratch.write("ImageSets/Main/test.txt", "a\n");
  scratch.write("ImageSets/Main/dog_train.txt", "b  1\na -1\n");
  open();
  EXPECT_THAT(dataset->splits(), ElementsAre("test", "train"));
  EXPECT_THAT(classes(), ElementsAre("cat", "dog"));
  EXPECT_THAT(numbers(get(0), "boxes"), Near({10, 20, 31, 41, 0, 0, 10.5, 80}));
  EXPECT_THAT(numbers(get(0), "labels"), Near({1, 0}));
  EXPECT_THAT(numbers(get(0), "difficult"), Near({0, 1}));
  EXPECT_EQ(get(1).text("name"), "JPEGImages/a.JPG");
  EXPECT_THAT(problems(), IsEmpty());
}

TEST_F(Voc, TrainAndEvalFoldersMayBeFlatOrDividedAndIdsNeverCollide) {
  add("train/2.xml", "train/photo.png", "<filename>photo.png</filename>" + object("a", "1 1 9 9"));
  add("train/x.xml", "train/x.jpg", "");
  add("eval/Annotations/001.xml", "eval/Images/001.jpg", "");
  add("eval/Annotations/y.xml", "eval/Images/y.jpg", "");
  open();
  EXPECT_EQ(get(0).text("name"), "train/photo.png");
  const Strings ids{get(0).text("image_id"), get(1).text("image_id"),
                    get(0, "val").text("image_id"), get(1, "val").text("image_id")};
  EXPECT_THAT(ids, ElementsAre("2", "4", "1", "3"));
}

TEST_F(Voc, NoSplitFolderOrImageIsLeftOutInSilence) {
  add("Training/a.xml", "Training/a.jpg", "");
  add("validation/b.xml", "validation/b.jpg", "");
  scratch.write_image("validation/c.jpg");
  open();
  EXPECT_THAT(dataset->splits(), ElementsAre("train", "val"));
  EXPECT_THAT(problems(), ElementsAre(HasSubstr("1 images, such as c.jpg, have no XML file")));
}

TEST_F(Voc, LabelImgsSizeOfZeroAndStaleNamesAreHarmless) {
  add("a.xml", "a.jpeg",
      R"(<folder>old</folder><filename>C:\old\x.jpg</filename><path>C:\old\x.jpg</path>
         <size><width>0</width><height>0</height></size>)" +
          object("cat", "0 0.0 50.5 81.5", "<difficult>Unspecified</difficult>"));
  add("b.xml", "b.jpg",
      "<filename>a.jpeg</filename><size><width>100.0</width><height> 80 </height></size>");
  open();
  EXPECT_THAT(numbers(get(0), "boxes"), Near({0, 0, 50.5, 80}));
  EXPECT_THAT(numbers(get(0), "difficult"), Near({0}));
  EXPECT_EQ(get(1).text("name"), "b.jpg");
  EXPECT_THAT(problems(), ElementsAre("warning b.xml: it names a.jpeg, but is used for b.jpg",
                                      HasSubstr("was clipped to the image of 100x80")));
}

TEST_F(Voc, AListMayNameImagesOrSubfoldersAndWhatItOmitsIsReported) {
  for (const std::string stem : {"a", "sub/b", "c"})
    add("Annotations/" + stem + ".xml", "JPEGImages/" + stem + ".jpg", "");
  scratch.write("Annotations/d.xml", std::string(100, '\0'));
  scratch.write("ImageSets/Main/train.txt", "/old/JPEGImages/a.jpg\nsub\\b\nd\n");
  open();
  EXPECT_EQ(dataset->size("train"), 2);
  EXPECT_EQ(get(1).text("name"), "JPEGImages/sub/b.jpg");
  EXPECT_THAT(problems(), ElementsAre(HasSubstr("error Annotations/d.xml: it is not text"),
                                      HasSubstr("1 images, such as c.jpg, are in no list")));
}

TEST_F(Voc, FaultsNameTheirFileAndLine) {
  add("a.xml", "a.jpg",
      object("a", "40 1 12 9") + object("a", "5 5 4 9") + object("a", "1 1 x 9") +
          object("", "1 1 9 9"));
  add("b.xml", "b.jpg", "\n<object>");
  open();
  EXPECT_THAT(problems(),
              ElementsAre("error a.xml:2: the box (39, 0) to (12, 9) ends before it begins",
                          HasSubstr("warning a.xml:3: the box (4, 4) to (4, 9) has no area"),
                          "error a.xml:4: <xmax> must be a number, not 'x'",
                          "error a.xml:5: the object has no <name>",
                          HasSubstr("error b.xml:2: not valid XML")));
}

class TextBoxes : public Datasets {
 protected:
  TextBoxes() {
    for (const char* name : {"a.jpg", "sub/my 1.jpg", "images/c.jpg"}) scratch.write_image(name);
  }
};

TEST_F(TextBoxes, CornersAreXFirstAndZeroIsAnOrdinaryLabel) {
  open("{}",
       scratch.write(
           "list.txt",
           "a.jpg 10,20,90,40,10 1,2,3,4,0\r\n\r\nsub\\my 1.jpg\t5, 6, 7, 8, 2\r\nc.jpg\r\n"));
  EXPECT_THAT(classes(), ElementsAre("0", "2", "10"));
  EXPECT_THAT(numbers(get(0), "boxes"), Near({10, 20, 90, 40, 1, 2, 3, 4}));
  EXPECT_THAT(numbers(get(0), "labels"), Near({2, 0}));
  EXPECT_THAT(numbers(get(1), "boxes"), Near({5, 6, 7, 8}));
  EXPECT_EQ(get(1).text("image_id"), "2");
  EXPECT_THAT(numbers(get(2), "boxes"), IsEmpty());
  EXPECT_THAT(problems(), IsEmpty());
}

TEST_F(TextBoxes, NamesAreNumberedFromOneUnlessTheRecipeSaysOtherwise) {
  scratch.write("classes.txt", "cat\ndog\n");
  scratch.write("train.txt", "a.jpg 1,2,3,4,1 1,2,3,4,0 1,2,3,1\n");
  open();
  EXPECT_THAT(numbers(get(0), "labels"), Near({0}));
  EXPECT_THAT(problems(), ElementsAre(HasSubstr("train.txt:1: the label 0 has no name"),
                                      HasSubstr("'1,2,3,1' must be")));
  open("dataset: {first_label: 0}");
  EXPECT_THAT(numbers(get(0), "labels"), Near({1, 0}));
}

TEST_F(TextBoxes, NamesMayBeginWithTheBackground) {
  scratch.write("classes.txt", "__background__\nKörper\n");
  scratch.write("train.txt", "a.jpg 1,2,3,4,1\n");
  open();
  EXPECT_THAT(classes(), ElementsAre("Körper"));
  EXPECT_THAT(problems(), IsEmpty());
  EXPECT_THAT(numbers(get(0), "labels"), Near({0}));
}

TEST_F(Datasets, AFolderOfNoKnownFormatIsRefused) {
  scratch.write_image("a.jpg");
  EXPECT_THAT(refusal([&] { open(); }), HasSubstr("no dataset format recognises it"));
  EXPECT_THAT(refusal([&] { open("{}", scratch / "absent"); }),
              HasSubstr("no such file or folder"));
}

TEST_F(Datasets, SyntheticImagesAreVariedRepeatableAndTightlyBoxed) {
  dataset = open_dataset(session, recipe("ssd_resnet34"));
  std::set<int64_t> counts;
  std::set<double> labels;
  std::set<double> areas;
  for (int index = 0; index < 60; ++index) {
    const Record sample = get(index);
    counts.insert(field(sample, "boxes").size(0));
    for (const double label : numbers(sample, "labels")) labels.insert(label);
    for (const double area : numbers(sample, "areas")) areas.insert(area);
    if (numbers(sample, "labels").back() != 1) continue;
    // The last object is on top, and a rectangle fills its box with one colour, and no more.
    const std::vector<int64_t> box = Json(numbers(field(sample, "boxes")[-1]));
    const at::Tensor& image = field(sample, "image");
    const at::Tensor ink =
        image.eq(image.select(1, box[1]).select(1, box[0]).reshape({3, 1, 1})).all(0);
    EXPECT_TRUE(ink.slice(0, box[1], box[3]).slice(1, box[0], box[2]).all().item<bool>());
    EXPECT_NEAR(ink.sum().item<double>(), numbers(sample, "areas").back(), 10);
  }
  EXPECT_THAT(counts, ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(labels, ElementsAre(0, 1, 2));
  EXPECT_GT(*areas.rbegin(), 4 * *areas.begin());
  EXPECT_TRUE(field(get(3), "image").equal(field(get(3), "image")));
  EXPECT_FALSE(field(get(3), "image").equal(field(get(3, "test"), "image")));
}

}  // namespace
}  // namespace toolkit::test
