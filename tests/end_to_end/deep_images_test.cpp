// Images of 16 bits, floats and further bands, from the file to the prediction.
#include "support/command_test.hpp"
#include "support/tiff_files.hpp"
#include "toolkit/embed.hpp"

namespace toolkit::test {
namespace {

constexpr uint32_t kSceneSide = 32;

/// Five bands of 16 bits. A square shows only in the last, and at 8 bits would not show at all.
TestTiff banded_scene(uint32_t corner, double gain = 1) {
  return {.value =
              [=](uint32_t band, uint32_t y, uint32_t x) {
                return gain * (band == 4 && y - corner < 12 && x - corner < 12 ? 370 : 130);
              },
          .width = kSceneSide,
          .height = kSceneSide,
          .bands = 5};
}

class DeepImages : public CommandTest {
 protected:
  static std::string case_file(const std::string& name) {
    return TOOLKIT_SOURCE_FOLDER "/tests/cases/" + name;
  }
  Outcome command(const std::string& name, const std::string& arguments) const {
    return succeed(name, split(arguments, ' '));
  }
  void write_scenes(const std::string& folder, double gain = 1) const {
    for (const uint32_t corner : {2, 6, 10, 14}) {
      const TestTiff scene = banded_scene(corner, gain);
      TestTiff mask = banded_scene(corner);
      mask.value = [plain = mask](auto, auto y, auto x) {
        return plain.value(4, y, x) > 130 ? 1 : 0;
      };
      mask.bands = 1;
      scratch.write(fmt::format("{}/images/{}.tif", folder, corner), scene.file());
      scratch.write(fmt::format("{}/masks/{}.tif", folder, corner), mask.file());
    }
  }
  Json description(const std::string& run) const {
    return Json::parse(
        to_display(header(run + "/last.safetensors")["__metadata__"]["toolkit.description"]));
  }

  const std::string unet =
      "--plugin unet_pipe --n_feat 4 --set model.depth=1 --bs 4 --lr 0.01 --set "
      "data.val_split=none ";
};

TEST_F(DeepImages, EightBitWeightsFindTheSameInEveryFormOfAnImage) {
  for (const std::string name :
       {"tiff_float_grey", "tiff_float_range", "tiff_fourth_band", "tiff_planes"}) {
    const Outcome outcome = succeed(
        "predict", {"--checkpoint", case_file(name + "/model.safetensors"),
                    case_file(name + "/same.png"), case_file(name + "/scene.tif"), "--out", name});
    EXPECT_TRUE(read(name + "/scene.png") == read(name + "/same.png")) << name;
    EXPECT_THAT(outcome.err, Not(HasSubstr("warning")));
  }
}

TEST_F(DeepImages, PagesArePreviewedAsTheColoursOfOneImage) {
  const auto page = [](uint32_t first, uint32_t bands) {
    return TestTiff{
        .value = [=](auto band, auto, auto x) { return x < 8 ? 30 : 100 * (first + band); },
        .width = 16,
        .height = 16,
        .bands = bands,
        .bits = 8,
        .photometric = bands == 3 ? TestTiff::kRgb : TestTiff::kBlackIsZero};
  };
  scratch.write("paged/images/a.tif", page(0, 1).file({page(1, 1), page(2, 1)}));
  scratch.write("rgb/images/a.tif", page(0, 3).file());
  for (const std::string name : {"paged", "rgb"}) {
    scratch.write(name + "/labels/a.txt", "0 0.5 0.9 0.1 0.1\n");
    command("data", fmt::format("preview {0} --out {0}_out", name));
  }
  EXPECT_TRUE(read("paged_out/overlays/a.jpg") == read("rgb_out/overlays/a.jpg"));
}

TEST_F(DeepImages, TheScaleGoesWithTheWeightsToEveryUse) {
  write_scenes("data");
  command("train", unet + "--data data --out run --epochs 60");
  EXPECT_EQ(description("run")["channels"], 5);
  EXPECT_EQ(description("run")["pixel_range"], Json({0, 370}));
  EXPECT_THAT(read("run/report.html"), HasSubstr("scaled from 0 .. 370"));
  EXPECT_GT(command("eval", "--checkpoint run --json").json()["metrics"]["dice"], 0.9);

  const TestTiff scene = banded_scene(9);
  scratch.write("in/a.tif", scene.file());
  scratch.write("in/b.npy", float_npy("5, 32, 32", scene.values()));
  command("predict", "--checkpoint run in --out out --overlay");
  EXPECT_TRUE(read("out/overlays/a.jpg") == read("out/overlays/b.jpg"));
  const tk::Network network(scratch / "run");
  const auto embedded = [&](const std::vector<double>& values) {
    const std::vector<uint16_t> pixels(values.begin(), values.end());
    const tk::Prediction found =
        network.predict({pixels.data(), TK_UINT16, {5, kSceneSide, kSceneSide}});
    const auto mask = found.values<uint8_t>("mask");
    return std::string(mask.begin(), mask.end());
  };
  EXPECT_TRUE(read("out/b.npy").ends_with(embedded(scene.values())));
  EXPECT_NEAR(std::ranges::count(embedded(scene.values()), 1), 144, 20);
  // By its own peak, an empty scene would be all square.
  EXPECT_EQ(std::ranges::count(embedded(banded_scene(100).values()), 1), 0);

  write_scenes("dimmer", 0.5);
  command("train", unet + "--data dimmer --weights run --out tuned --max-steps 1");
  EXPECT_EQ(description("tuned")["pixel_range"], Json({0, 370}));
  write_scenes("brighter", 100);
  command("train", unet + "--data brighter --weights run --out other --max-steps 1");
  EXPECT_EQ(description("other")["pixel_range"], Json({0, 65535}));
}

TEST_F(DeepImages, ShardsAndAResumedRunTrainToTheSameWeights) {
  write_scenes("data");
  command("train", unet + "--data data --out whole --epochs 2");
  command("data", "pack data --out shards");
  command("train", unet + "--data shards --out packed --epochs 2 --max-steps 1");
  command("train", "--resume packed");
  EXPECT_TRUE(tensor_bytes("whole/last.safetensors") == tensor_bytes("packed/last.safetensors"));
  EXPECT_EQ(description("packed")["pixel_range"], Json({0, 370}));
}

TEST_F(DeepImages, EveryFamilyTrainsAndPredictsOnFiveBands) {
  write_scenes("masks");
  Json coco =
      Json::parse(R"({"categories": [{"id": 1, "name": "person", "keypoints": ["a", "b"]}]})");
  for (const int id : {2, 6}) {
    const std::string name = fmt::format("{}.tif", id);
    scratch.write("coco/images/" + name, banded_scene(id).file());
    coco["images"].push_back({{"id", id}, {"file_name", name}, {"width", 32}, {"height", 32}});
    coco["annotations"].push_back({{"id", id},
                                   {"image_id", id},
                                   {"category_id", 1},
                                   {"bbox", {id, id, 12, 12}},
                                   {"num_keypoints", 2},
                                   {"keypoints", {id + 1, id + 1, 2, id + 9, id + 9, 2}}});
  }
  scratch.write("coco/a.json", coco.dump());
  for (const auto& [plugin, data] : {std::pair{"ssd_mobilenet_v2", "coco/a.json"},
                                     {"pranet", "masks --set train.scales=1"},
                                     {"simplepose", "coco/a.json"}}) {
    command("train", fmt::format("--plugin {0} --data {1} --out {0} --backbone none --batch-size 2 "
                                 "--set input_size=64,64 --set data.val_split=none --max-steps 1",
                                 plugin, data));
    EXPECT_EQ(description(plugin)["channels"], 5);
    command("predict",
            fmt::format("--checkpoint {0} coco/images/2.tif --out {0}_out --overlay", plugin));
    EXPECT_TRUE(exists(fmt::format("{}_out/overlays/2.jpg", plugin)));
  }
}

TEST_F(DeepImages, LabelsAbove255AreWrittenWhole) {
  write_scenes("data");
  for (const int corner : {2, 6, 10, 14}) {
    scratch.write(fmt::format("data/masks/{}.tif", corner),
                  TestTiff{.value = [](auto, auto y,
                                       auto x) { return x + y == 0   ? 301
                                                        : x + y == 1 ? 0
                                                                     : 300; },
                           .width = kSceneSide,
                           .height = kSceneSide}
                      .file());
  }
  command("train", unet + "--data data --out run --epochs 20");
  command("predict", "--checkpoint run data/images --out out");
  const Json scores =
      command("eval", "--metric label_scores --truth data/masks --predictions out --json").json();
  EXPECT_GT(scores["per_class"]["class_300"]["dice"], 0.5) << scores;
}

TEST_F(DeepImages, AWebpFileIsTurnedByItsExifToFitItsMask) {
  // Pillow wrote it as 2x1, with the orientation 6.
  scratch.write("data/images/a.webp",
                read_bytes(TOOLKIT_SOURCE_FOLDER "/tests/parity/turned.webp"));
  scratch.write("data/masks/a.pgm", "P2\n1 2\n255\n0 255\n");
  EXPECT_EQ(run("data", {"check", "data"}).status, 0);
}

TEST_F(DeepImages, RowsThatWouldOverlapAreRefused) {
  const std::string pixels(size_t{3} * 64 * 64, '\0');
  EXPECT_THROW(tk::Input::rgb(pixels.data(), 64, 64, 64), tk::Error);
  EXPECT_THROW(tk::Input::bgr(pixels.data(), 64, 64, -191), tk::Error);
  EXPECT_THAT(tk::Input::rgb(pixels.data(), 64, 64, -192).strides, ElementsAre(1, -192, 3));
}

}  // namespace
}  // namespace toolkit::test
