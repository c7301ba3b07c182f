// Every layout and colour space of TIFF gives the values that the file holds.
#include "support/dataset_test.hpp"
#include "support/tiff_files.hpp"

namespace toolkit::test {
namespace {

double tiff_ramp(uint32_t band, uint32_t y, uint32_t x) { return 40 * band + 3 * y + x; }

class UserTiffs : public Datasets {
 protected:
  at::Tensor read(const std::string& bytes) {
    const std::string path = scratch.write("a.tif", bytes);
    return field(session.read({sizeof(tk_source), path.c_str(), nullptr, 0}), "image");
  }
  /// The channels of the first pixel.
  Numbers corner(const TestTiff& tiff) {
    return numbers(read(tiff.file()).select(1, 0).select(1, 0));
  }
};

TEST_F(UserTiffs, EveryBandIsAChannelInEveryLayout) {
  for (const uint32_t bands : {2, 3, 4, 5}) {
    for (const auto& [bits, format] : {std::pair{8U, TestTiff::kUnsigned},
                                       {16, TestTiff::kUnsigned},
                                       {32, TestTiff::kSigned},
                                       {32, TestTiff::kFloat}}) {
      for (const uint32_t layout : {0, 1, 2, 3}) {
        const TestTiff tiff{.value = tiff_ramp,
                            .width = 21,
                            .height = 18,
                            .bands = bands,
                            .bits = bits,
                            .format = format,
                            .photometric = bands == 2 ? TestTiff::kBlackIsZero : TestTiff::kRgb,
                            .planar = layout % 2 == 1,
                            .tile = layout / 2 * 16};
        const at::Tensor image = read(tiff.file());
        EXPECT_THAT(image.sizes(), ElementsAre(bands, 18, 21));
        EXPECT_EQ(numbers(image), tiff.values()) << bands << " of " << bits << ", " << layout;
      }
    }
  }
  EXPECT_THAT(problems(), IsEmpty());
}

TEST_F(UserTiffs, SignedWideAndPackedSamplesKeepTheirValues) {
  struct Row {
    uint32_t bits;
    TestTiff::Format format;
    double stored;
    double read;
  };
  for (const Row& row : {Row{8, TestTiff::kSigned, -100, -100},
                         {16, TestTiff::kSigned, -1000, -1000},
                         {32, TestTiff::kUnsigned, 4e9, 4e9},
                         {64, TestTiff::kFloat, -0.125, -0.125},
                         {1, TestTiff::kUnsigned, 1, 255},
                         {4, TestTiff::kUnsigned, 2, 34},
                         {12, TestTiff::kUnsigned, 0xABC, 0xABC0}}) {
    const TestTiff tiff{.value = [&](auto, auto y, auto x) { return x == y + 1 ? row.stored : 0; },
                        .bits = row.bits,
                        .format = row.format};
    EXPECT_THAT(numbers(read(tiff.file())[2]), Near({0, row.read, 0, 0, 0, row.read})) << row.bits;
  }
}

TEST_F(UserTiffs, AllEightOrientationsAreTurnedUpright) {
  // The stored rows are 0 1 2 and 3 4 5.
  const std::vector<Numbers> upright{{0, 1, 2, 3, 4, 5}, {2, 1, 0, 5, 4, 3}, {5, 4, 3, 2, 1, 0},
                                     {3, 4, 5, 0, 1, 2}, {0, 3, 1, 4, 2, 5}, {3, 0, 4, 1, 5, 2},
                                     {5, 2, 4, 1, 3, 0}, {2, 5, 1, 4, 0, 3}};
  for (uint32_t orientation = 1; orientation <= 8; ++orientation) {
    const TestTiff::Tags tags{{TiffTag::kOrientation, {orientation}}};
    const TestTiff deep{.value = tiff_ramp, .tags = tags};
    const TestTiff inked{
        .value = [](auto band, auto y, auto x) { return band == 3 ? 0 : 255 - tiff_ramp(0, y, x); },
        .bands = 4,
        .bits = 8,
        .photometric = TestTiff::kCmyk,
        .tags = tags};
    for (const TestTiff& tiff : {deep, inked}) {
      const at::Tensor image = read(tiff.file());
      EXPECT_EQ(image.size(2), orientation <= 4 ? 3 : 2);
      EXPECT_EQ(numbers(image[0]), upright[orientation - 1]) << orientation;
    }
  }
}

TEST_F(UserTiffs, ColourSpacesBecomeRgbWithoutAlpha) {
  const auto pixel = [](const Numbers& samples) {
    return [=](uint32_t band, uint32_t /*y*/, uint32_t /*x*/) { return samples[band]; };
  };
  EXPECT_THAT(corner({.value = pixel({535}), .photometric = TestTiff::kWhiteIsZero}),
              Near({65000, 65000, 65000}));
  EXPECT_THAT(
      corner(
          {.value = pixel({0, 65535, 13107, 13107}), .bands = 4, .photometric = TestTiff::kCmyk}),
      Near({52428, 0, 41942}));
  EXPECT_THAT(corner({.value = pixel({1}),
                      .bits = 1,
                      .photometric = TestTiff::kPalette,
                      .tags = {{TiffTag::kColorMap, {0, 2570, 0, 5140, 0, 65535}}}}),
              Near({10, 20, 255}));
  EXPECT_THAT(
      corner({.value = pixel({900, 5}), .bands = 2, .tags = {{TiffTag::kExtraSamples, {2}}}}),
      Near({900, 900, 900}));
  EXPECT_THAT(corner({.value = pixel({1, 2, 3, 30, 5}),
                      .bands = 5,
                      .bits = 8,
                      .photometric = TestTiff::kRgb,
                      .tags = {{TiffTag::kExtraSamples, {2, 0}}}}),
              Near({1, 2, 3, 5}));
  EXPECT_THAT(problems(), IsEmpty());
  corner({.value = tiff_ramp,
          .bands = 4,
          .photometric = TestTiff::kRgb,
          .tags = {{TiffTag::kExtraSamples, {2}}}});
  EXPECT_THAT(problems(), ElementsAre(HasSubstr("a.tif: its band 4 is tagged as alpha")));
}

TEST_F(UserTiffs, PagesAreBandsButReducedCopiesAreNot) {
  const auto page = [](double level, uint32_t width, uint32_t kind) {
    return TestTiff{.value = [=](auto...) { return level; },
                    .width = width,
                    .tags = {{TiffTag::kSubfileType, {kind}}}};
  };
  const at::Tensor image = read(page(1, 2, 1).file({page(2, 4, 0), page(3, 2, 1), page(4, 4, 2)}));
  EXPECT_THAT(image.sizes(), ElementsAre(2, 2, 4));
  EXPECT_THAT(numbers(image.select(1, 0).select(1, 0)), Near({2, 4}));
  EXPECT_THAT(problems(), IsEmpty());
  EXPECT_THAT(read(page(1, 4, 0).file({page(2, 5, 0)})).sizes(), ElementsAre(3, 2, 4));
  EXPECT_THAT(problems(), ElementsAre(HasSubstr("pages of another size")));
}

TEST_F(UserTiffs, CompressedPagesShowWhatTheFirstLacks) {
  open("{}", TOOLKIT_SOURCE_FOLDER "/tests/cases/tiff_pages/data");
  EXPECT_THAT(numbers(field(get(0), "image").amax({1, 2})), Near({30, 230, 230}));
}

TEST_F(UserTiffs, SizesThatTheFileCannotHoldAreRefused) {
  const TestTiff plain{.value = tiff_ramp};
  const std::string paged = plain.file({plain});
  EXPECT_THAT(refusal([&] { read(paged.substr(0, paged.size() - 40)); }),
              AllOf(HasSubstr("a.tif: "), HasSubstr("cut short")));
  for (const uint32_t compression : {1, 8}) {
    TestTiff wide = plain;
    wide.tags = {{TiffTag::kWidth, {30000}},
                 {TiffTag::kHeight, {30000}},
                 {TiffTag::kCompression, {compression}}};
    EXPECT_THAT(refusal([&] { read(wide.file()); }), HasSubstr("cannot hold 30000x30000 pixels"));
  }
  const TestTiff tiled{.value = tiff_ramp,
                       .tile = 16,
                       .tags = {{TiffTag::kTileWidth, {32768}}, {TiffTag::kTileHeight, {32768}}}};
  EXPECT_THAT(refusal([&] { read(tiled.file()); }), HasSubstr("cannot hold"));
}

TEST_F(UserTiffs, MasksKeepTheirLabels) {
  scratch.write_image("images/a.png", 3, 1);
  const auto mask = [&](const Numbers& labels, TestTiff tiff = {}) {
    tiff.value = [&](auto, auto, auto x) { return labels[x]; };
    tiff.height = 1;
    scratch.write("masks/a.tif", tiff.file());
    open();
    return numbers(get(0), "mask");
  };
  EXPECT_THAT(mask({0, 301, 300}), Near({0, 2, 1}));
  EXPECT_EQ(dataset->description()["category_ids"], yaml("[300, 301]"));
  EXPECT_THAT(mask({0, 1, 65535}), Near({0, 1, 255}));
  EXPECT_THAT(mask({0, 1000, 0}), Near({0, 1, 0}));
  EXPECT_THAT(mask({1000, 1000, 1000}), Near({1, 1, 1}));
  EXPECT_THAT(mask({0, 1, 0}, {.value = {}, .bits = 32, .format = TestTiff::kFloat}),
              Near({0, 1, 0}));
  EXPECT_THAT(mask({0, 2, 1}, {.value = {}, .bits = 32, .format = TestTiff::kSigned}),
              Near({0, 2, 1}));
  // In the order of their colours, red would come after green.
  const std::vector<uint32_t> palette{0, 32768, 0, 0, 0, 0, 32768, 0, 0, 0, 0, 32768};
  EXPECT_THAT(mask({0, 1, 2}, {.value = {},
                               .bits = 2,
                               .photometric = TestTiff::kPalette,
                               .tags = {{TiffTag::kColorMap, palette}}}),
              Near({0, 1, 2}));
  EXPECT_THAT(refusal([&] { mask({0, 1, 2}, {.value = {}, .bands = 2}); }),
              HasSubstr("a.tif: it has 2 bands"));
}

}  // namespace
}  // namespace toolkit::test
