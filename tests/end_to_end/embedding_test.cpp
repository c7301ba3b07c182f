// libtoolkit in this process, against toolkit-predict in another.
#include <cstring>
#include <future>
#include <numeric>

#include <ATen/Parallel.h>

#include "support/command_test.hpp"
#include "support/hub_model_test.hpp"
#include "support/volume_files.hpp"
#include "toolkit/embed.hpp"

namespace toolkit::test {
namespace {

constexpr int64_t kPictureWidth = 100;
constexpr int64_t kPictureHeight = 80;

template <class Holder>
concept GivesValues = requires { std::declval<Holder>().template values<float>("a"); };
static_assert(GivesValues<const tk::Prediction&> && !GivesValues<tk::Prediction>);

std::string bits_of(const tk::Prediction& prediction) {
  std::string bits;
  for (const tk_array& array : prediction.arrays()) {
    size_t bytes = array.dtype == TK_UINT8 ? 1 : array.dtype == TK_FLOAT32 ? 4 : 8;
    for (const int64_t size : prediction.shape(array.name)) bytes *= size;
    bits.append(array.name).append(static_cast<const char*>(array.data), bytes);
  }
  return bits;
}

std::string refusal_of(const std::function<void()>& body) {
  try {
    body();
  } catch (const tk::Error& error) {
    EXPECT_EQ(error.status(), TK_BAD_INPUT) << error.what();
    return error.what();
  }
  return "nothing was thrown";
}

class Embedding : public CommandTest {
 protected:
  /// Trains a step, as "run", and predicts for `input` with toolkit-predict, into "out".
  void train_and_predict(const Strings& training, const std::string& input,
                         const Strings& flags = {}) const {
    succeed("train", training + split("--out run --max-steps 1 --no-eval", ' '));
    succeed("predict", Strings{"--checkpoint", "run", input, "--out", "out"} + flags);
  }
  tk::Network open(const Strings& settings = {}) const {
    return tk::Network({.checkpoint = scratch / "run", .settings = settings});
  }
  tk::Input picture() const { return tk::Input::rgb(pixels.data(), kPictureWidth, kPictureHeight); }

  const std::string file = scratch.write_image("a.ppm", kPictureWidth, kPictureHeight);
  const std::string pixels = read("a.ppm").substr(read("a.ppm").find("255\n") + 4);
};

TEST_F(Embedding, BoxesAreThoseOfTheCommandFromAnyLayoutAndOnAnyThread) {
  train_and_predict(small_ssd() + Strings{"--set", "codec.score_threshold=0"}, file,
                    {"--score-threshold", "0.001"});
  const tk::Network network = open({"predict.score_threshold=0.001"});
  const tk::Prediction found = network.predict(picture());
  const Json expected = Json::parse(read("out/predictions.json"));
  ASSERT_GT(expected.size(), 0);
  ASSERT_EQ(found.values<float>("scores").size(), expected.size());
  const auto boxes = found.values<float>("boxes");
  for (size_t i = 0; i < expected.size(); ++i) {
    const auto same = [&](const Json& object) {
      const std::vector<double> box = object["bbox"];
      return object["category_name"] == network.classes().at(found.values<int64_t>("labels")[i]) &&
             std::abs(object["score"].get<double>() - found.values<float>("scores")[i]) < 1e-5 &&
             std::hypot(box[0] - boxes[4 * i], box[1] - boxes[4 * i + 1]) < 0.02 &&
             std::hypot(box[0] + box[2] - boxes[4 * i + 2], box[1] + box[3] - boxes[4 * i + 3]) <
                 0.02;
    };
    EXPECT_TRUE(std::ranges::any_of(expected, same)) << i;
  }

  constexpr int64_t kRowBytes = 3 * kPictureWidth + 20;
  std::string padded(kRowBytes * kPictureHeight, '\0');
  std::string planes(pixels.size(), '\0');
  for (int64_t i = 0; i < std::ssize(pixels); ++i) {
    padded[i / 3 / kPictureWidth * kRowBytes + i / 3 % kPictureWidth * 3 + 2 - i % 3] = pixels[i];
    planes[i % 3 * kPictureWidth * kPictureHeight + i / 3] = pixels[i];
  }
  const std::vector inputs{picture(),
                           tk::Input::bgr(padded.data(), kPictureWidth, kPictureHeight, kRowBytes),
                           tk::Input{planes.data(), TK_UINT8, {3, kPictureHeight, kPictureWidth}},
                           tk::Input::bgr(pixels.data(), kPictureWidth, kPictureHeight)};
  const std::string swapped = bits_of(network.predict(inputs.back()));
  EXPECT_FALSE(swapped == bits_of(found));

  const tk::Network cold = open({"predict.score_threshold=0.001"});
  std::vector<std::future<int>> mismatches;
  for (const tk::Input& input : inputs) {
    const std::string wanted = &input == &inputs.back() ? swapped : bits_of(found);
    mismatches.push_back(std::async(std::launch::async, [&, wanted] {
      int count = 0;
      for (int i = 0; i < 10; ++i) count += bits_of(cold.predict(input)) != wanted ? 1 : 0;
      return count;
    }));
  }
  for (auto& count : mismatches) EXPECT_EQ(count.get(), 0);
}

using EmbeddedHubModel = HubModelTest;

TEST_F(EmbeddedHubModel, AFolderOpensAndGivesTheBoxesOfTheCommand) {
  const std::string folder = write_hub_model();
  const std::string file = scratch.write_image("a.ppm", kPictureWidth, kPictureHeight);
  succeed("predict", {"--checkpoint", folder, file, "--out", "out", "--score-threshold", "0",
                      "--threads", "1"});
  const Json expected = Json::parse(read("out/predictions.json"));
  const tk::Network network(
      {.checkpoint = scratch / folder, .settings = {"predict.score_threshold=0", "threads=1"}});
  EXPECT_THAT(network.classes(), ElementsAre("dog", "cow", "cat"));
  const std::string pixels = read("a.ppm").substr(read("a.ppm").find("255\n") + 4);
  const tk::Prediction found =
      network.predict(tk::Input::rgb(pixels.data(), kPictureWidth, kPictureHeight));
  ASSERT_EQ(expected.size(), 10);
  ASSERT_EQ(found.values<float>("scores").size(), 10);
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_NEAR(found.values<float>("scores")[i], expected[i]["score"].get<double>(), 1e-5);
    for (size_t axis = 0; axis < 2; ++axis) {
      EXPECT_NEAR(found.values<float>("boxes")[4 * i + axis],
                  expected[i]["bbox"][axis].get<double>(), 0.02);
    }
  }
}

TEST_F(EmbeddedHubModel, TilesGiveTheBoxesOfTheCommand) {
  const std::string folder = write_hub_model();
  scratch.write_image("a.ppm", kPictureWidth, kPictureHeight);
  succeed(
      "predict",
      words("a.ppm --out out --score-threshold 0 --threads 1 --tile 48 --checkpoint " + folder));
  const Json expected = Json::parse(read("out/predictions.json"));
  const tk::Network network({.checkpoint = scratch / folder,
                             .settings = {"predict.score_threshold=0", "threads=1"},
                             .tile = 48});
  const std::string pixels = read("a.ppm").substr(read("a.ppm").find("255\n") + 4);
  const tk::Prediction found =
      network.predict(tk::Input::rgb(pixels.data(), kPictureWidth, kPictureHeight));
  EXPECT_GT(expected.size(), 10);  // One pass gives ten.
  ASSERT_EQ(found.values<float>("scores").size(), expected.size());
  for (size_t i = 0; i < expected.size(); ++i) {
    const std::vector<double> box = expected[i]["bbox"];
    EXPECT_NEAR(found.values<float>("boxes")[4 * i], box[0], 0.02);
    EXPECT_NEAR(found.values<float>("boxes")[4 * i + 3], box[1] + box[3], 0.02);
  }
}

TEST_F(Embedding, ABatchGivesWhatItsInputsGiveAloneAndTracksThemInOrder) {
  succeed("train", small_ssd() + split("--out run --max-steps 1 --no-eval", ' '));
  const std::vector inputs{picture(), tk::Input::bgr(pixels.data(), kPictureWidth, kPictureHeight),
                           tk::Input::rgb(pixels.data(), 40, 30, 3 * kPictureWidth), picture(),
                           picture()};
  for (const bool track : {false, true}) {
    const tk::NetworkOptions options{
        .checkpoint = scratch / "run",
        .settings = {"threads=1", "eval.batch_size=2", "predict.score_threshold=0.001",
                     "predict.max_detections=5"},
        .track = track};
    const tk::Network single(options);
    const tk::Network batched(options);
    // The good frames of a batch that is refused leave no tracks.
    EXPECT_THAT(refusal_of([&] { batched.predict_batch(std::vector{inputs[1], tk::Input{}}); }),
                HasSubstr("input 1 of the batch"));
    EXPECT_THAT(batched.predict_batch({}), IsEmpty());
    const std::vector<tk::Prediction> found = batched.predict_batch(inputs);
    ASSERT_EQ(found.size(), inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      const tk::Prediction alone = single.predict(inputs[i]);
      ASSERT_TRUE(i > 0 || !alone.values<float>("boxes").empty());
      EXPECT_THAT(found[i].values<float>("boxes"),
                  Pointwise(::testing::FloatNear(0.01F), alone.values<float>("boxes")));
      if (!track) continue;
      EXPECT_TRUE(std::ranges::equal(found[i].values<int64_t>("track_ids"),
                                     alone.values<int64_t>("track_ids")));
    }
  }
}

TEST_F(Embedding, ThePrecisionAndTheDeviceAreOptionsThatEarlierProgramsLack) {
  succeed("train", small_ssd() + split("--out run --max-steps 1 --no-eval", ' '));
  const std::string run = scratch / "run";
  EXPECT_THAT(
      refusal_of([&] { tk::Network({.checkpoint = run, .precision = "fp16", .device = "cpu"}); }),
      HasSubstr("only on a GPU"));
  EXPECT_THAT(refusal_of([&] { tk::Network({.checkpoint = run, .device = "abacus"}); }),
              HasSubstr("abacus"));
  tk_network_options earlier{};
  earlier.struct_size = offsetof(tk_network_options, precision);
  earlier.checkpoint = run.c_str();
  earlier.precision = earlier.device = "what lies beyond the struct";
  tk_network* network = nullptr;
  EXPECT_EQ(tk_network_open(&earlier, &network), TK_OK) << tk_last_error();
  tk_network_close(network);
}

TEST_F(Embedding, EachNetworkHasItsOwnNumberOfThreads) {
  succeed("train", small_ssd() + split("--out run --max-steps 1 --no-eval", ' '));
  const tk::Network three = open({"threads=3"});
  const tk::Network one = open({"threads=1"});
  three.predict(picture());
  EXPECT_EQ(at::get_num_threads(), 3);
  one.predict(picture());
  EXPECT_EQ(at::get_num_threads(), 1);
}

TEST_F(Embedding, ABinaryMaskIsThatOfTheCommand) {
  // A shallow network, whose logits are moderate from the start.
  const std::string apart = TOOLKIT_FIXTURE_FOLDER "/apart";
  succeed(
      "train",
      Strings{"--plugin-path", apart} +
          split("--plugin pranet --set model.use=torch_module --out run --max-steps 1 --no-eval",
                ' '));
  tk::NetworkOptions options{.checkpoint = scratch / "run", .plugin_path = {apart}};
  const tk::Prediction found = tk::Network(options).predict(picture());
  EXPECT_THAT(found.shape("mask_logits"), ElementsAre(1, kPictureHeight, kPictureWidth));
  const auto logits = found.values<float>("mask_logits");
  const double mean =
      std::reduce(logits.begin(), logits.end(), 0.0) / static_cast<double>(logits.size());
  std::string mask = fmt::format("P5\n{} {}\n255\n", kPictureWidth, kPictureHeight);
  for (const float logit : logits) mask += logit > mean ? '\xFF' : '\0';
  scratch.write("embedded/a.pgm", mask);

  succeed("predict", {"--plugin-path", apart, "--checkpoint", "run", file, "--out", "out",
                      "--score-threshold", fmt::format("{}", 1 / (1 + std::exp(-mean)))});
  const Json scores =
      succeed("eval", split("--metric label_scores --truth embedded --predictions out --json", ' '))
          .json();
  EXPECT_GT(scores["metrics"]["dice"].get<double>(), 0.999);
  options.settings = {"predict.score_threshold=0.5"};
  EXPECT_THAT(refusal_of([&] { tk::Network{options}; }),
              HasSubstr("acts only on this network's writers"));
}

TEST_F(Embedding, AVolumesLabelsAreThoseOfTheCommandOnItsOwnGridAndByWindowsToo) {
  const TestVolume volume{
      .size = {18, 14, 9},
      .value = [](int x, int y, int z) { return (x * 37 + y * y * 11 + z * 53) % 200; },
      .steps = {{{0, 1, 0}, {-1, 0, 0}, {0, 0, 2}}}};
  scratch.write("v.nii", volume.nifti());
  train_and_predict(
      split("--plugin unet_pipe --n_feat 4 --set model.depth=1 --set dataset.size=16", ' '),
      "v.nii");
  succeed("predict", split("--checkpoint run v.nii --out windows --window 8", ' '));
  const std::string bytes = volume.voxels();
  std::vector<int16_t> voxels(bytes.size() / 2);
  std::memcpy(voxels.data(), bytes.data(), bytes.size());
  const std::vector<double> to_world{0, -1, 0, 0.5, 1, 0, 0, -0.5, 0, 0, 2, -1, 0, 0, 0, 1};

  Strings masks;
  for (const auto& [settings, out] :
       {std::pair(Strings{}, "out/v.nii"), {{"eval.window=8"}, "windows/v.nii"}}) {
    const tk::Prediction found =
        open(settings).predict(tk::Input::volume(voxels.data(), {1, 9, 14, 18}, to_world));
    EXPECT_THAT(found.shape("mask"), ElementsAre(1, 9, 14, 18));
    const auto mask = found.values<uint8_t>("mask");
    EXPECT_TRUE(read(out).ends_with(masks.emplace_back(mask.begin(), mask.end()))) << out;
  }
  EXPECT_FALSE(masks[0] == masks[1]);

  const tk::Network network = open();
  for (const std::vector<double>& wrong :
       {std::vector<double>(16), {0, 1, 0, 0, -1, 0, 0, 0, 0, 0, 2, 0, 0.5, -0.5, -1, 1}}) {
    EXPECT_THAT(refusal_of([&] {
                  network.predict(tk::Input::volume(voxels.data(), {1, 9, 14, 18}, wrong));
                }),
                HasSubstr("invertible and row-major"));
  }
}

TEST_F(Embedding, PosesAreThoseOfTheCommandForTheBoxesGiven) {
  scratch.write("boxes.json", R"([{"image_id": "a", "bbox": [20, 10, 50, 60], "score": 1}])");
  train_and_predict(split("--plugin simplepose --set input_size=32,32 --set dataset.train=4", ' '),
                    file, {"--detector", "boxes.json"});
  const tk::Network network = open();
  tk::Input input = picture();
  input.boxes = {{20, 10, 70, 70}};
  const tk::Prediction found = network.predict(input);
  const std::vector<double> expected =
      Json::parse(read("out/alphapose-results.json")).at(0)["keypoints"];
  const auto joints = found.values<float>("keypoints");
  ASSERT_EQ(joints.size(), expected.size());
  // The file counts from pixels' centres.
  for (size_t i = 0; i < joints.size(); ++i)
    EXPECT_NEAR(joints[i] - (i % 3 == 2 ? 0 : 0.5), expected[i], 1e-3);
  input.boxes->clear();
  EXPECT_FALSE(network.predict(input).has("keypoints"));
  EXPECT_THAT(refusal_of([&] { open({"detector.source=" + scratch / "boxes.json"}); }),
              HasSubstr("must be a checkpoint"));
}

TEST_F(Embedding, APluginsOwnWeightsServeAndBadInputIsRefused) {
  succeed("train", small_ssd() + split("--out run --max-steps 1 --no-eval", ' '));
  EXPECT_THAT(refusal_of([] { tk::Network({.plugin = "ssd_resnet34"}); }),
              HasSubstr("carries no weights"));
  scratch.write("mine/net.so", read_bytes(TOOLKIT_PLUGIN_FOLDER "/ssd_resnet34.so"));
  scratch.write("mine/net.safetensors", read("run/last.safetensors"));
  Strings messages;
  const tk::Network network(
      {.plugin = "ssd_resnet34",
       .plugin_path = {scratch / "mine"},
       .log = [&](tk_severity, const std::string& text) { messages.push_back(text); }});
  EXPECT_THAT(messages, Contains(HasSubstr("mine/net.safetensors")));
  EXPECT_EQ(Json::parse(network.description())["classes"], Json(network.classes()));

  const auto refused = [&](const std::function<void(tk::Input&)>& spoil) {
    tk::Input input = picture();
    spoil(input);
    return refusal_of([&] { network.predict(input); });
  };
  EXPECT_THAT(refused([](auto& it) { it.data = nullptr; }), HasSubstr("is null"));
  EXPECT_THAT(refused([](auto& it) { it.shape[1] = 0; }), HasSubstr("must be positive"));
  EXPECT_THAT(refused([](auto& it) { it.shape[0] = 1; }), HasSubstr("the network takes 3"));
  EXPECT_THAT(refused([](auto& it) { it.dtype = TK_FLOAT32; }), HasSubstr("must be uint8"));
  EXPECT_THAT(refused([](auto& it) { it.strides.pop_back(); }),
              HasSubstr("a stride for each axis"));
  EXPECT_THAT(refused([](auto& it) { it.boxes = {{1, 1, 5, 5}}; }), HasSubstr("for poses"));
  EXPECT_THAT(refused([](auto& it) { it = {it.data, TK_UINT8, {1, 2, 2, 2}}; }),
              HasSubstr("it is 3D, but the network is 2D"));
  const tk::Prediction found = network.predict(picture());
  EXPECT_THAT(refusal_of([&] { found.values<double>("boxes"); }), HasSubstr("tk_dtype"));
  EXPECT_THAT(refusal_of([&] { found.shape("mask"); }), HasSubstr("no 'mask', only [boxes"));
  EXPECT_THAT(refusal_of([&] { tk::Network{file}; }), HasSubstr("a.ppm"));
  EXPECT_THAT(refusal_of([&] { tk::Network{""}; }), HasSubstr("either a checkpoint or a plugin"));
  EXPECT_THAT(refusal_of([&] { open({"thread=1"}); }), HasSubstr("did you mean 'threads'"));
  tk_network* none = nullptr;
  const tk_network_options unsized{};
  EXPECT_EQ(tk_network_open(&unsized, &none), TK_BAD_INPUT);
  EXPECT_THAT(tk_last_error(), HasSubstr("struct_size"));
  EXPECT_EQ(none, nullptr);
}

}  // namespace
}  // namespace toolkit::test
