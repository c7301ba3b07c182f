// The formats that objects' masks are read from and written in.
#include <ATen/ops/stack.h>

#include "host/infer/outputs.hpp"
#include "support/dataset_test.hpp"
#include "support/object_masks.hpp"
#include "support/tiff_files.hpp"

namespace toolkit::test {
namespace {

class OutlineLabels : public Datasets {
 protected:
  /// Each of the annotations is of a cat in an image of 100 by 80.
  void write_coco(const std::string& annotations) const {
    Json list = yaml(annotations);
    for (Json& item : list) item.update({{"image_id", 1}, {"category_id", 1}});
    Json file = yaml(
        "{images: [{id: 1, file_name: a.ppm, width: 100, height: 80}], categories: [{id: 1, name: "
        "cat}]}");
    file["annotations"] = list;
    scratch.write_image("train/a.ppm");
    scratch.write("train/_annotations.coco.json", file.dump());
  }

  void write_labelme(const std::string& file, const std::string& shapes,
                     const std::string& image = "a.ppm") const {
    scratch.write(file, Json({{"version", "5.5.0"},
                              {"shapes", yaml(shapes)},
                              {"imagePath", image},
                              {"imageData", nullptr},
                              {"imageHeight", 80},
                              {"imageWidth", 100}})
                            .dump(2));
  }

  /// `value` is given the number of a cell of 8 by 8 pixels, and fills its middle.
  void write_cells(const std::string& file, const std::function<double(uint32_t)>& value,
                   uint32_t bits = 16) const {
    const auto pixel = [&](uint32_t /*band*/, uint32_t y, uint32_t x) {
      return y % 8 < 2 || x % 8 < 2 ? 0 : value(y / 8 * 8 + x / 8);
    };
    scratch.write(file, TestTiff{.value = pixel, .width = 64, .height = 32, .bits = bits}.file());
  }

  Numbers areas(int64_t index = 0) const { return numbers(dense_masks(get(index)).sum({1, 2})); }
  bool has_masks() const { return get(0).find("masks") != nullptr; }
  std::string format() const { return dataset->info().name; }

  /// An L of 300 pixels.
  const std::string corner = "10, 10, 20, 10, 20, 20, 30, 20, 30, 30, 10, 30";
  const std::string for_boxes = "{model: {use: dfine}, codec: {use: query_boxes}}";
  const std::string for_masks = "{model: {use: dfine}, codec: {use: query_masks}}";
};

TEST_F(OutlineLabels, CocosWaysToWriteAnOutlineAllGiveItsMaskAndItsBox) {
  write_coco(fmt::format(
      "[{{segmentation: [[{0}], [1, 2, 3, 4], []]}}, {{segmentation: [{0}]}},"
      " {{segmentation: [[[10, 10], [20, 10], [20, 20], [30, 20], [30, 30], [10, 30]]]}},"
      " {{segmentation: {{size: [80, 100], counts: [810, 20, 60, 20, 7090]}}}}]",
      corner));
  open();
  EXPECT_THAT(problems(), IsEmpty());
  EXPECT_THAT(areas(), Near({300, 300, 300, 40}));
  EXPECT_THAT(numbers(get(0), "areas"), Near({300, 300, 300, 40}));
  EXPECT_THAT(numbers(field(get(0), "boxes").slice(0, 2)), Near({10, 10, 30, 30, 10, 10, 12, 30}));
}

TEST_F(OutlineLabels, MereBoxesAreNotTakenForOutlines) {
  const std::string box = "{bbox: [1, 1, 5, 5], segmentation: []}";
  for (const std::string& annotations :
       {"[" + box + "]",
        std::string("[{bbox: [1, 1, 5, 5], segmentation: [[1, 1, 6, 1, 6, 6, 1, 6, 1, 1]]}]"),
        fmt::format("[{0}, {0}, {{bbox: [10, 10, 20, 20], segmentation: [[{1}]]}}]", box,
                    corner)}) {
    write_coco(annotations);
    open();
    EXPECT_FALSE(has_masks()) << annotations;
  }
  open(for_masks);
  EXPECT_THAT(areas(), Near({0, 0, 300}));
  write_coco("[{bbox: [1, 1, 5, 5], segmentation: [[1, 1, 6, 1, 6, 6, 1, 1]]}]");
  open();
  EXPECT_TRUE(has_masks());
}

TEST_F(OutlineLabels, AFaultyOutlineMattersOnlyToARunThatTakesMasks) {
  write_coco(
      "[{bbox: [1, 1, 5, 5], segmentation: [[1, 2, 3, 4, 5, 6, 7]]},"
      " {bbox: [1, 1, 5, 5], segmentation: {size: [100, 80], counts: [8000]}}]");
  open(for_boxes);
  EXPECT_THAT(problems(), IsEmpty());
  EXPECT_FALSE(has_masks());
  open(for_masks);
  EXPECT_THAT(
      problems(),
      ElementsAre(AllOf(HasSubstr("error"), HasSubstr("annotations[0]"), HasSubstr("7 numbers")),
                  AllOf(HasSubstr("annotations[1]"), HasSubstr("its mask is 80x100"))));
}

TEST_F(OutlineLabels, YolosPolygonsAreInSharesOfTheImage) {
  scratch.write_image("images/train/a.ppm");
  scratch.write("labels/train/a.txt",
                "0 .1 .125 .2 .125 .2 .25 .3 .25 .3 .375 .1 .375\n0 .5 .5 .2 .2\n");
  open();
  EXPECT_THAT(areas(), Near({300, 0}));
  EXPECT_THAT(numbers(get(0), "areas"), Near({300, 320}));
}

TEST_F(OutlineLabels, LabelmesShapesBecomeObjects) {
  scratch.write_image("a.ppm");
  // The bitmap is "P5 2 2 255" with the pixels 255, 0, 255, 255.
  write_labelme("a.json", R"([
      {label: dog, points: [[10, 10], [20, 10], [20, 20], [30, 20], [30, 30], [10, 30]], group_id: 1},
      {label: cat, shape_type: rectangle, points: [[60, 20], [50, 10]], group_id: 1},
      {label: dog, shape_type: rectangle, points: [[40, 40], [45, 44]], group_id: 1},
      {label: cat, shape_type: circle, points: [[100, 50], [100, 70]], group_id: null},
      {label: cat, shape_type: mask, points: [[5, 70], [6, 71]], mask: UDUKMiAyCjI1NQr/AP//},
      {label: cat, shape_type: point, points: [[1, 1]]},
      {label: __ignore__, shape_type: rectangle, points: [[0, 0], [9, 9]]},
      {label: cat, shape_type: polygon, points: [[1, 1], [2, 2]]}])");
  open();
  EXPECT_EQ(format(), "labelme");
  EXPECT_THAT(classes(), ElementsAre("cat", "dog"));
  EXPECT_THAT(numbers(get(0), "labels"), Near({1, 0, 0, 0}));
  EXPECT_THAT(numbers(get(0), "boxes"),
              Near({10, 10, 45, 44, 50, 10, 60, 20, 80, 30, 100, 70, 5, 70, 7, 72}));
  EXPECT_GT(mask_iou(dense_masks(get(0))[2], disc(80, 100, 100, 50, 20)), 0.98);
  EXPECT_THAT(areas(), ElementsAre(320, 100, testing::_, 3));
  EXPECT_THAT(problems(), ElementsAre(HasSubstr("warning a.json: shapes[5]: a point"),
                                      HasSubstr("error a.json: shapes[7]: a polygon of 2 points")));
}

TEST_F(OutlineLabels, LabelmesImagesAreFoundAfterTheyWereMovedOrRenamed) {
  const std::string shapes = "[{label: cat, shape_type: rectangle, points: [[1, 1], [9, 9]]}]";
  for (const char* image : {"train/a.ppm", "train/b.ppm", "valid/images/c.ppm"})
    scratch.write_image(image);
  write_labelme("train/a.json", shapes, "b.ppm");
  write_labelme("train/b.json", "[]", R"(C:\Users\me\b.ppm)");
  write_labelme("valid/labels/other.json", shapes, R"(..\..\photos\c.ppm)");
  open();
  EXPECT_THAT(problems(), IsEmpty());
  EXPECT_EQ(dataset->name("train", 0), "train/a.ppm");
  EXPECT_EQ(dataset->name("train", 1), "train/b.ppm");
  EXPECT_EQ(dataset->name("val", 0), "valid/images/c.ppm");
  EXPECT_FALSE(has_masks());

  write_labelme("train/gone.json", shapes, "gone.ppm");
  scratch.write("train/b.json", R"({"shapes": [)");
  open();
  EXPECT_THAT(problems(), testing::IsSupersetOf({HasSubstr("error train/b.json: not valid JSON"),
                                                 HasSubstr("gone.ppm does not exist")}));
}

TEST_F(OutlineLabels, LabelmesOnlyFileIsNamedIfItIsDamaged) {
  scratch.write("a.json", R"({"imagePath": "a.ppm", "shapes": [],})");
  open();
  EXPECT_THAT(problems(), ElementsAre(HasSubstr("error a.json: not valid JSON")));
}

TEST_F(OutlineLabels, LabelmesFilesYieldToTheDatasetThatWasMadeOfThem) {
  write_coco("[{bbox: [1, 1, 5, 5]}]");
  write_labelme("train/a.json", "[]");
  open();
  EXPECT_EQ(format(), "coco");
}

TEST_F(OutlineLabels, EachValueOfALabelImageIsAnObject) {
  for (const auto& [image, labels] : {std::pair{"a/images/x.ppm", "a/instances/x.tif"},
                                      {"b/train/x.ppm", "b/train/x_masks.tif"},
                                      {"c/x_img.ppm", "c/x_masks.tif"}}) {
    scratch.write_image(image, 64, 32);
    write_cells(
        labels, [](uint32_t cell) { return cell == 9                 ? 70000
                                           : cell == 2 || cell == 31 ? 3
                                                                     : 0; },
        32);
    open("{}", scratch / std::string(image, 1));
    EXPECT_THAT(problems(), IsEmpty());
    EXPECT_THAT(classes(), ElementsAre("object"));
    EXPECT_THAT(areas(), Near({72, 36}));
    EXPECT_THAT(numbers(get(0), "boxes"), Near({18, 2, 64, 32, 10, 10, 16, 16}));
  }
  write_cells("c/x_masks.tif", [](uint32_t cell) { return cell < 3 ? 255 : 0; }, 8);
  EXPECT_THAT(areas(), Near({36, 36, 36}));
  scratch.write_image("c/x_img.ppm", 32, 64);
  EXPECT_THAT(refusal([&] { get(0); }),
              HasSubstr("the label image is 64x32, but its image is 32x64"));
}

TEST_F(OutlineLabels, MasksAreOfObjectsOnlyIfTheirValuesPlainlyCountThem) {
  const auto format_of = [&](const std::function<double(uint32_t, uint32_t)>& value,
                             const std::string& changes = "{}") {
    for (uint32_t i = 0; i < 4; ++i) {
      scratch.write_image(fmt::format("images/{}.ppm", i), 64, 32);
      write_cells(fmt::format("masks/{}.tif", i), [&](uint32_t cell) { return value(i, cell); });
    }
    open(changes);
    return format();
  };
  const auto counted = [](uint32_t image, uint32_t cell) {
    return cell < 7 + 3 * image ? cell + 1 : 0;
  };
  EXPECT_EQ(format_of(counted), "label_images");
  EXPECT_EQ(format_of([](uint32_t image, uint32_t cell) { return 100 * image + 2 * cell; }),
            "label_images");
  EXPECT_EQ(format_of(counted, "model: {use: nnunet}"), "image_masks");
  // Classes that recur, that every image has once, and that some images lack.
  EXPECT_EQ(format_of([](uint32_t image, uint32_t cell) { return cell % (9 + image); }),
            "image_masks");
  EXPECT_EQ(format_of([](uint32_t, uint32_t cell) { return cell < 12 ? cell : 0; }), "image_masks");
  EXPECT_EQ(
      format_of([](uint32_t image, uint32_t cell) { return cell > image && cell < 14 ? cell : 0; }),
      "image_masks");
}

TEST_F(OutlineLabels, WrittenPolygonsAndLabelImagesAreReadBackAsTheSameObjects) {
  const at::Tensor ring = disc(80, 100, 30, 40, 25).logical_xor(disc(80, 100, 30, 40, 10));
  const at::Tensor pair = disc(80, 100, 60, 40, 12).logical_or(disc(80, 100, 95, 5, 9));
  Record prediction = masks_sample(at::stack({pair, ring, disc(80, 100, 80, 70, 5)}));
  prediction.set({"scores", tensor({0.6, 0.9, 0.1}, {3})});
  prediction.texts["stem"] = "a";
  for (const std::string writer : {"yolo", "label_images"}) {
    Outputs outputs(session, {{{"use", writer}, {"score_threshold", 0.5}}}, yaml("classes: [cell]"),
                    scratch / writer);
    outputs.write(prediction, prediction);
    outputs.finish();
    scratch.write_image(writer + "/images/a.ppm");
    open("{}", scratch / writer);
    ASSERT_EQ(format(), writer);
    const at::Tensor masks = dense_masks(get(0));
    ASSERT_EQ(masks.size(0), 2);
    if (writer == "yolo") {
      EXPECT_THAT(classes(), ElementsAre("cell"));
      EXPECT_GT(std::min(mask_iou(masks[0], ring), mask_iou(masks[1], pair)), 0.96);
    } else {
      EXPECT_TRUE(masks.equal(at::stack({ring, pair.logical_and(ring.logical_not())})));
    }
  }
}

TEST_F(OutlineLabels, WithoutMasksYoloIsWrittenAsBoxes) {
  Record prediction = boxes_sample(100, 80, {10, 20, 30, 100}, {1});
  Outputs outputs(session, {{{"use", "yolo"}}}, yaml("classes: [cat, dog]"), scratch / "out");
  outputs.write(prediction, prediction);
  EXPECT_EQ(read_text(scratch / "out/labels/sample.txt"),
            "1 0.200000 0.625000 0.200000 0.750000\n");
  Outputs images(session, {{{"use", "label_images"}}}, Json::object(), scratch / "out");
  EXPECT_THAT(refusal([&] { images.write(prediction, prediction); }),
              HasSubstr("this network predicts none"));
}

TEST_F(OutlineLabels, SavedPosesAreADatasetInWhichUnsureJointsAreUnlabelled) {
  Record prediction = boxes_sample(100, 80, {10, 20, 60, 70}, {0});
  prediction.set(
      {"keypoints", tensor({20, 30, 0.9, 40, 50, 0.1, 55, 65, 0.8}, {1, 3, 3}), TK_ROLE_KEYPOINTS});
  Outputs outputs(session, {{{"use", "dataset"}}},
                  yaml("{classes: [fish], skeleton: {names: [head, fin, tail], limbs: [[0, 2]], "
                       "annotated_joints: 0, least_visibility: 1}}"),
                  scratch / "out");
  outputs.write(prediction, prediction);
  outputs.finish();
  open("{}", scratch / "out/dataset");
  ASSERT_EQ(format(), "coco_poses");
  EXPECT_THAT(classes(), ElementsAre("fish"));
  EXPECT_EQ(dataset->description()["skeleton"]["limbs"], yaml("[[0, 2]]"));
  const at::Tensor joints = field(get(0), "keypoints")[0];
  EXPECT_THAT(numbers(joints.select(1, 2).gt(0)), Near({1, 0, 1}));
  EXPECT_THAT(numbers(joints[2].slice(0, 0, 2)), Near({55, 65}));
}

TEST_F(OutlineLabels, AnOverlayTintsTheMaskAndNotTheRestOfItsBox) {
  Record sample = masks_sample(disc(160, 200, 100, 90, 60).unsqueeze(0));
  field(sample, "image").fill_(0);
  Outputs outputs(session, {{{"use", "box_overlays"}}}, yaml("classes: [cell]"), scratch / "out");
  outputs.write(sample, sample);
  const std::string file = scratch / "out/overlays/sample.jpg";
  const at::Tensor drawn = field(session.read(source_at(file.c_str())), "image").amax(0);
  EXPECT_NEAR(drawn[90][100].item<double>(), 0.4 * 255, 5);
  EXPECT_LT(drawn.slice(0, 142, 152).slice(1, 152, 162).max().item<double>(), 10);
}

}  // namespace
}  // namespace toolkit::test
