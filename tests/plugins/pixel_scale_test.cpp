// One scale for a dataset of deep images, and the transforms that they pass.
#include <cmath>
#include <numeric>

#include "host/network/load.hpp"
#include "host/pack/open_dataset.hpp"
#include "support/dataset_test.hpp"
#include "support/tiff_files.hpp"

namespace toolkit::test {
namespace {

class PixelScales : public Datasets {
 protected:
  /// An image whose every band has stripes of these values, each 2x2 pixels.
  void add(const std::string& stem, const std::vector<Numbers>& bands, TestTiff tiff = {}) const {
    tiff.value = [&](auto band, auto, auto x) { return bands[band][x / 2]; };
    tiff.width = 2 * bands[0].size();
    tiff.bands = bands.size();
    add_file(stem, tiff);
  }
  void add_file(const std::string& stem, const TestTiff& tiff) const {
    scratch.write("images/" + stem + ".tif", tiff.file());
    scratch.write("labels/" + stem + ".txt", "0 0.5 0.5 1 1\n");
  }
  void reopen(const Json& trained) {
    const Json tree{{"data", {{"path", scratch.path()}}}};
    dataset = open_dataset(session, with_dataset(session, {tree, registry}), trained);
  }
  Numbers stripes(int64_t index, int64_t band = 0) const {
    return numbers(field(get(index), "image")[band][0].slice(0, 0, std::nullopt, 2));
  }
  Numbers range() const { return dataset->description().at("pixel_range"); }
  Record transformed(const std::string& entry, const at::Tensor& image) {
    const Record sample{{{"image", image, TK_ROLE_IMAGE}}, {}};
    return Transform(session, yaml(entry), yaml("input_size: [7, 9]")).apply(sample, {}).at(0);
  }

  const TestTiff floats{.value = {}, .bits = 32, .format = TestTiff::kFloat};
};

TEST_F(PixelScales, ALevelIsTheSameInEveryImageWhateverItsPeak) {
  for (const double peak : {255, 256}) {
    add_file(std::to_string(std::lround(peak)),
             {.value = [=](auto, auto y, auto x) { return x == 2 && y == 0 ? peak : 200; }});
  }
  open();
  EXPECT_THAT(stripes(0), Near({200 * 255 / 256.0, 255 * 255 / 256.0}, 1e-3));
  EXPECT_THAT(stripes(1), Near({200 * 255 / 256.0, 255}, 1e-3));
}

TEST_F(PixelScales, TwelveBitsKeepAllTheirLevels) {
  Numbers all(4096);
  std::iota(all.begin(), all.end(), 0);
  add("a", {all});
  open();
  for (double& level : all) level *= 255 / 4095.0;
  EXPECT_THAT(stripes(0), Near(all, 1e-3));
  EXPECT_EQ(dataset->description()["pixel_type"], "uint16");
  open("data: {pixel_range: [1000, 2020]}");
  EXPECT_EQ(stripes(0)[1004], 1);
  EXPECT_THAT(refusal([&] { open("data: {pixel_range: [5, 5]}"); }), HasSubstr("data.pixel_range"));
}

TEST_F(PixelScales, TheRangeFollowsTheValues) {
  for (const auto& [values, expected] :
       std::vector<std::pair<Numbers, Numbers>>{{{0.1, 0.9}, {0, 1}},
                                                {{100, 1500}, {0, 1500}},
                                                {{-1000, 400}, {-1000, 400}},
                                                {{29000, 31000}, {28500, 31500}},
                                                {{NAN, -9999, -3e38, HUGE_VAL, 0.25}, {0, 0.25}}}) {
    add("a", {values}, floats);
    open();
    EXPECT_THAT(range(), Near(expected));
  }
  EXPECT_THAT(stripes(0), Near({0, 0, 0, 0, 255}, 1e-3));
  add_file("a", {.value = [](auto, auto y, auto x) { return x + y == 0 ? 65535 : 1000; }});
  open();
  EXPECT_THAT(range(), Near({0, 1500}));
  add("a", {{65535, 300, 100}}, {.value = {}, .no_data = "65535"});
  open();
  EXPECT_THAT(stripes(0), Near({0, 255, 85}, 1e-3));
}

TEST_F(PixelScales, BandsShareARangeUnlessTheirUnitsDiffer) {
  add("a", {{0, 3000}, {0, 1000}, {0, 0.75}, {0, 0}}, floats);
  add("b", {{1, 2}, {1, 2}, {0, 0}, {0, 0}}, floats);
  add("c", {{1, 2}, {1, 2}}, floats);
  open();
  EXPECT_EQ(dataset->description()["channels"], 4);
  EXPECT_THAT(range(), Near({0, 4095, 0, 4095, 0, 1, 0, 4095}));
  EXPECT_THAT(refusal([&] { get(2); }), HasSubstr("c.tif: its channel count is 2"));
}

TEST_F(PixelScales, TrainedWeightsSettleTheScale) {
  add("a", {{100, 400}});
  reopen(yaml("{channels: 3, pixel_type: uint16, pixel_range: [0, 1020]}"));
  EXPECT_THAT(stripes(0), Near({25, 100}));
  EXPECT_THAT(problems(), IsEmpty());
  add("a", {{0.2, 1}}, floats);
  EXPECT_THAT(stripes(0), Near({51, 255}));
  add("a", {{20000, 30000}});
  get(0);
  EXPECT_THAT(problems(), ElementsAre(HasSubstr("a.tif: most of its values lie outside")));
}

TEST_F(PixelScales, WeightsWithoutAPixelTypeKeepTheirEightBitRgb) {
  add("a", {{2000, 4095}});
  add("b", {{3, 255}});
  add("c", {{257}, {514}, {65535}, {1}}, {.value = {}, .photometric = TestTiff::kRgb});
  add("d", {{7}, {9}}, {.value = {}, .bits = 8});
  reopen(yaml("channels: 3"));
  reopen(Json(dataset->description()));  // As a resumed run stores it.
  EXPECT_THAT(stripes(0), Near({8, 16}));
  EXPECT_THAT(stripes(1), Near({3, 255}));
  EXPECT_THAT(numbers(field(get(2), "image").select(1, 0).select(1, 0)), Near({1, 2, 255}));
  EXPECT_THAT(numbers(field(get(3), "image").select(1, 0).select(1, 0)), Near({7, 7, 7}));
  EXPECT_THAT(problems(), ElementsAre(HasSubstr("a.tif: it is read as nearly black"),
                                      HasSubstr("c.tif: only 3 of its 4 bands"),
                                      HasSubstr("d.tif: only 1 of its 2 bands")));
}

TEST_F(PixelScales, ArraysAreImagesWithTheirBandsFirstOrLast) {
  Numbers last(size_t{3} * 4 * 2);
  for (size_t i = 1; i < last.size(); i += 2) last[i] = 1;
  Numbers first(last.size());
  std::fill(first.begin() + 12, first.end(), 1);
  scratch.write("images/a.npy", float_npy("3, 4, 2", last));
  scratch.write("images/b.npy", float_npy("2, 3, 4", first));
  for (const std::string stem : {"a", "b"}) {
    scratch.write("masks/" + stem + ".tif",
                  TestTiff{.value = [](auto...) { return 1; }, .width = 4, .height = 3}.file());
  }
  open();
  for (double& value : first) value *= 255;
  for (const int64_t index : {0, 1}) EXPECT_THAT(numbers(get(index), "image"), Near(first, 1e-3));
}

TEST_F(PixelScales, FloatsAreTransformedAsBytesAreButForRounding) {
  const at::Tensor bytes = field(boxes_sample(40, 30, {}, {}), "image");
  for (const char* entry : {"use: resize", "{use: resize, antialias: true}", "use: color_jitter",
                            "{use: rotate, chance: 1}", "use: normalize"}) {
    EXPECT_THAT(numbers(transformed(entry, bytes.to(at::kFloat)), "image"),
                Near(numbers(transformed(entry, bytes), "image"), 2))
        << entry;
  }
  const at::Tensor five = tensor({255, 255, 255, 255, 255}, {5, 1, 1}, at::kByte);
  EXPECT_THAT(
      numbers(transformed("{use: normalize, mean: [0, 0.5, 1], std: [1, 1, 1]}", five), "image"),
      Near({1, 0.5, 0, 1, 0.5}));
}

TEST_F(PixelScales, PretrainedFiltersAreSpreadOverOtherBands) {
  for (const auto& [channels, expected] :
       std::map<int, Numbers>{{2, {2 + 6, 4}}, {5, {1, 2, 6, 1, 2}}}) {
    const Model model(session, {{"use", "simplepose"}},
                      {{"input_size", {32, 32}}, {"channels", channels}});
    Tensors file{{"conv1.weight", tensor({2, 4, 6}, {1, 3, 1, 1}).expand({64, 3, 7, 7})}};
    adapt_input_channels(file, model, Coverage::kBackbone, *this);
    EXPECT_THAT(numbers(file["conv1.weight"][63].select(1, 6).select(1, 6)), Near(expected));
  }
}

}  // namespace
}  // namespace toolkit::test
