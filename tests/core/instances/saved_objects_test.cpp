// The formats of --save for objects.
#include <ATen/ops/stack.h>

#include "host/infer/outputs.hpp"
#include "support/dataset_test.hpp"
#include "support/object_masks.hpp"

namespace toolkit::test {
namespace {

class SavedObjects : public Datasets {
 protected:
  SavedObjects() {
    prediction.set({"scores", tensor({0.5, 0.75}, {2})});
    field(prediction, "labels")[1].fill_(1);
    prediction.texts = {
        {"name", "day/a.ppm"}, {"stem", "day/a"}, {"path", scratch.write_image("in/day/a.ppm")}};
  }

  void save(const std::string& format) {
    Outputs outputs(session, {{{"use", format}}}, {{"classes", names}}, scratch / "out");
    outputs.write(prediction, prediction);
    outputs.finish();
  }
  at::Tensor image_in(const std::string& name) {
    const std::string file = scratch / name;
    return field(session.read(source_at(file.c_str())), "image");
  }

  const Strings names{"=cat, <b>&", "../dog"};
  const at::Tensor planes = at::stack({disc(80, 100, 30, 40, 20), disc(80, 100, 70, 30, 10)});
  Record prediction = masks_sample(planes);
};

TEST_F(SavedObjects, VocFilesAreReadBackWithTheSameBoxesAndNames) {
  prediction.texts["stem"] = "a";
  save("voc");
  scratch.write_image("out/JPEGImages/a.ppm");
  open("{}", scratch / "out");
  EXPECT_THAT(problems(), IsEmpty());
  EXPECT_THAT(classes(), ElementsAre(names[1], names[0]));
  EXPECT_THAT(numbers(get(0), "boxes"), Near({60, 20, 80, 40, 10, 20, 50, 60}));
}

TEST_F(SavedObjects, ADatasetHoldsItsImagesAndIsReadBackWithTheSameObjects) {
  save("dataset");
  EXPECT_TRUE(fs::exists(scratch / "out/dataset/images/default/day/a.png"));
  open("{}", scratch / "out/dataset");
  EXPECT_THAT(problems(), IsEmpty());
  EXPECT_EQ(classes(), names);
  const Record sample = get(0);
  EXPECT_TRUE(field(sample, "image").equal(field(prediction, "image")));
  EXPECT_THAT(numbers(sample, "labels"), Near({1, 0}));
  EXPECT_GT(mask_iou(dense_masks(sample), planes.flip(0)), 0.97);
}

TEST_F(SavedObjects, ACropIsItsObjectsBoxAndStaysInItsFolder) {
  save("crops");
  const at::Tensor box = field(prediction, "image").slice(1, 20, 40).slice(2, 60, 80);
  const at::Tensor inside = planes[1].slice(0, 20, 40).slice(1, 60, 80);
  EXPECT_TRUE(image_in("out/crops/_.._dog/day/a_1.png").mul(inside).equal(box.mul(inside)));
  scratch.shell("ffmpeg -v error -i out/crops/_.._dog/day/a_1.png -vf alphaextract opacity.pgm");
  EXPECT_TRUE(image_in("opacity.pgm")[0].gt(0).equal(inside));
  std::erase_if(prediction.fields, [](const Field& own) { return own.name == "masks"; });
  save("crops");
  EXPECT_EQ(image_in("out/crops/" + names[0] + "/day/a_2.jpg").sizes(),
            at::IntArrayRef({3, 40, 40}));
}

TEST_F(SavedObjects, ATableHasARowForEachAndNoFormula) {
  prediction.set({"track_ids", tensor({7, 8}, {2}, at::kLong)});
  save("csv");
  EXPECT_EQ(read_text(scratch / "out/objects.csv"),
            fmt::format("image,class,score,x0,y0,x1,y1,area,track_id\n"
                        "day/a.ppm,\"'=cat, <b>&\",0.5000,10.00,20.00,50.00,60.00,{}.00,7\n"
                        "day/a.ppm,../dog,0.7500,60.00,20.00,80.00,40.00,{}.00,8\n",
                        planes[0].sum().item<int64_t>(), planes[1].sum().item<int64_t>()));
}

}  // namespace
}  // namespace toolkit::test
