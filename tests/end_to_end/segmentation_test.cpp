#include "host/base/yaml.hpp"
#include "support/command_test.hpp"

namespace toolkit::test {
namespace {

class Segmentation : public CommandTest {
 protected:
  static Strings words(const std::string& text) { return split(text, ' '); }
  /// Two steps an epoch, on synthetic data.
  static Strings small(const std::string& flags) {
    return words(
        "--plugin pranet --threads 2 --batchsize 2 --set dataset.size=64 --set dataset.train=4 "
        "--set dataset.val=1 " +
        flags);
  }
  Json config(const std::string& flags) const {
    return parse_yaml(succeed("train", words("--plugin pranet --print-config " + flags)).out,
                      "the output");
  }
};

TEST_F(Segmentation, TheDefaultsAreTheScriptsAndWhatCannotRunIsRefused) {
  const Json tree = config("--data d");
  EXPECT_EQ(tree["train"]["scales"], Json::parse("[0.75, 1, 1.25]"));
  EXPECT_EQ(tree["train"]["clip_value"], 0.5);
  EXPECT_EQ(tree["optimizer"]["name"], "adam");
  EXPECT_EQ(tree["optimizer"]["weight_decay"], 0);
  EXPECT_THAT(error_of("train", small("--trainsize 500")), HasSubstr("480 or 512"));
  EXPECT_THAT(error_of("train", small("--device npu")),
              HasSubstr(is_cuda_build() ? "supports --device cpu and --device cuda"
                                        : "supports only --device cpu"));
  EXPECT_THAT(error_of("train", small("--resume absent.pth.tar")),
              HasSubstr("absent.pth.tar: no such file"));
  EXPECT_THAT(error_of("train", small("--backbone auto --set model.trunk=resnet50")),
              HasSubstr("hf:timm/resnet50.a1_in1k"));
}

TEST_F(Segmentation, AFilterSeesEachPredictionInOrderBeforeItIsWrittenOrScored) {
  succeed("train", words("--plugin blocks --out run --max-steps 1 --no-eval"));
  for (const char* name : {"a", "b", "c", "d"}) scratch.write_image(fmt::format("in/{}.png", name));
  const Strings filter = words("--checkpoint run --set filters.alternate={}");
  succeed("predict", filter + words("in --out out"));
  EXPECT_EQ(read("out/a.png"), read("out/c.png"));
  EXPECT_EQ(read("out/b.png"), read("out/d.png"));
  EXPECT_NE(read("out/a.png"), read("out/b.png"));
  // The one sample gets an empty mask.
  EXPECT_EQ(succeed("eval", filter + words("--set dataset.test=1 --split test --json"))
                .json()["metrics"]["dice"],
            0);
}

TEST_F(Segmentation, EachBatchMakesThreeUpdatesCountsOnceAndResumesExactly) {
  const std::string flags =
      "--trainsize 96 --epoch 1 --set train.scales=0.75,1,1.25 --set transforms.rotate.degrees=20 ";
  succeed("train", small(flags + "--train_save whole"));
  const std::string last = "snapshots/whole/last.safetensors";
  EXPECT_EQ(events("snapshots/whole", "step").size(), 2);
  EXPECT_EQ(events("snapshots/whole", "step").back()["samples"], 2);
  const size_t offset = header(last)["optimizer/step/agg1.conv5.bias"]["data_offsets"][0];
  EXPECT_EQ(tensor_bytes(last).substr(offset, 4),
            (std::string{0, 0, '\xC0', '\x40'}));  // The float 6.
  EXPECT_FALSE(header(last).contains("resnet.fc.weight"));

  succeed("train", small(flags + "--out broken --max-steps 1 -j 4"));
  succeed("train", words("--resume broken"));
  EXPECT_TRUE(tensor_bytes("broken/last.safetensors") == tensor_bytes(last));
}

TEST_F(Segmentation, PredictionsHaveTheSourcesSizeAndScoreTheSameFromTheirFiles) {
  for (const auto& [name, width] : {std::pair{"a", 50}, {"b", 75}, {"c", 33}}) {
    scratch.write_image(fmt::format("data/images/{}.jpg", name), width, 40);
    const size_t half = static_cast<size_t>(width) * 20;
    scratch.write(
        fmt::format("data/masks/{}.png", name),
        fmt::format("P5\n{} 40\n255\n", width) + std::string(half, '\1') + std::string(half, '\0'));
  }
  succeed("train", words("--plugin pranet --data data --out run --backbone none --trainsize 32 "
                         "--epoch 1 --set train.scales=1"));
  const Json direct =
      succeed("eval", words("--checkpoint run --split train --json")).json()["metrics"];
  fs::rename(scratch / "data/masks", scratch / "truth");  // Prediction needs none.
  succeed("predict", words("--checkpoint run data/images --out found --overlay --set "
                           "writer.probabilities=stretched"));
  EXPECT_THAT(listing("found"), ElementsAre(".toolkit-results", "a.png", "b.png", "c.png",
                                            "overlays", "probabilities"));
  EXPECT_EQ(read("found/b.png").substr(16, 8), (std::string{0, 0, 0, 75, 0, 0, 0, 40}));

  const auto score = [&](const std::string& folder) {
    return succeed("eval",
                   words("--metric mask_scores --truth truth --json --predictions " + folder))
        .json()["metrics"];
  };
  EXPECT_EQ(score("found")["dice"], direct["dice"]);
  EXPECT_NEAR(score("found/probabilities")["Sm"], direct["Sm"], 1e-4);
}

TEST_F(Segmentation, RawPredictionWritesEachOutputOfEachArray) {
  const auto array = [](const std::string& shape, size_t elements) {
    const std::string header = fmt::format(
        "{:<118}", "{'descr': '<f4', 'fortran_order': False, 'shape': (" + shape + "), }");
    return std::string("\x93NUMPY\x01\x00\x76\x00", 10) + header +
           std::string(4 * elements, '\x3F');
  };
  scratch.write("x.npy", array("2, 3, 32, 64", 2 * 3 * 32 * 64));
  scratch.write("flat.npy", array("3, 32, 32", 3 * 32 * 32));
  succeed("train", small("--out run --max-steps 0"));
  succeed("predict",
          words("--plugin pranet --pth_path run/last.safetensors --raw x.npy --out raw"));
  EXPECT_THAT(listing("raw"),
              ElementsAre(".toolkit-results", "x.0.npy", "x.1.npy", "x.2.npy", "x.3.npy"));
  EXPECT_THAT(read("raw/x.3.npy").substr(0, 128), HasSubstr("(2, 1, 32, 64)"));
  EXPECT_THAT(
      error_of("predict",
               words("--checkpoint run/last.safetensors --raw flat.npy x.npy --out partly")),
      HasSubstr("[batch, 3, sizes...]"));
  EXPECT_EQ(read("partly/x.3.npy"), read("raw/x.3.npy"));
  EXPECT_THAT(
      error_of("train", small("--weights") + Strings{TOOLKIT_SOURCE_FOLDER
                                                     "/tests/parity/pytorch_files/zip_bare.pth"}),
      HasSubstr("none of its tensors fits the model: it has bfloat, count"));
}

}  // namespace
}  // namespace toolkit::test
