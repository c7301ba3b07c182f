#include <set>

#include "host/infer/map_back.hpp"
#include "support/host_test.hpp"

namespace toolkit::test {
namespace {

class Transforming : public HostTest {
 protected:
  Record apply(const std::string& entry, const Record& sample, int64_t seed = 0) {
    const Transform transform(session, yaml(entry), yaml("input_size: [20, 25]"));
    return transform.apply(sample, {.training = true, .key = RandomKey(seed)}).at(0);
  }
  static Numbers pixel(const Record& sample, int64_t x, int64_t y) {
    return numbers(field(sample, "image").select(2, x).select(1, y));
  }

  Record sample = boxes_sample(100, 80, {8, 12, 40, 60, 60, 8, 96, 32}, {3, 5});
};

TEST_F(Transforming, ResizeSamplesAtPixelCentresAndMovesEveryRole) {
  sample.set({"regions", field(sample, "image").slice(0, 0, 1).to(at::kLong).mul(3), TK_ROLE_MASK});
  sample.set({"joints", tensor({40, 8, 1}, {1, 1, 3}), TK_ROLE_KEYPOINTS});
  const Record small = apply("use: resize", sample);
  EXPECT_EQ(field(small, "image").sizes(), at::IntArrayRef({3, 20, 25}));
  EXPECT_THAT(pixel(small, 10, 3), Near({41.5, 13.5, 200}, 0.5));
  EXPECT_THAT(numbers(small, "boxes"), Near({2, 3, 10, 15, 15, 2, 24, 8}));
  EXPECT_THAT(numbers(small, "joints"), Near({10, 2, 1}));
  EXPECT_FALSE(field(small, "regions").remainder(3).any().item<bool>());  // No values are blended.
}

TEST_F(Transforming, ALetterboxKeepsTheShapeOnGreyAndItsBoxesMapBack) {
  Record wide = boxes_sample(100, 40, {8, 12, 40, 36}, {3});
  wide.set({"mask", field(wide, "image").slice(0, 2).div(200).to(at::kByte), TK_ROLE_MASK});
  const Record boxed = apply("{use: resize, letterbox: true}", wide);
  EXPECT_EQ(field(boxed, "image").sizes(), at::IntArrayRef({3, 20, 25}));
  EXPECT_THAT(pixel(boxed, 10, 9), Near({41.5, 37.5, 200}, 0.5));
  EXPECT_TRUE(field(boxed, "image").slice(1, 10).eq(114).all().item<bool>());
  EXPECT_TRUE(field(boxed, "mask").slice(1, 0, 10).all().item<bool>());
  EXPECT_FALSE(field(boxed, "mask").slice(1, 10).any().item<bool>());
  EXPECT_THAT(numbers(boxed, "boxes"), Near({2, 3, 10, 9}));
  EXPECT_THAT(numbers(map_back({{*boxed.find("boxes")}, {}}, boxed, wide), "boxes"),
              Near({8, 12, 40, 36}, 1e-4));

  const Record tall = apply("{use: resize, letterbox: true}", boxes_sample(40, 80, {}, {}));
  EXPECT_THAT(pixel(tall, 9, 19), Near({37.5, 77.5, 200}, 0.5));
  EXPECT_TRUE(field(tall, "image").slice(2, 10).eq(114).all().item<bool>());
  EXPECT_THAT(numbers(tall, "unpadded_size"), ElementsAre(20, 10));
}

TEST_F(Transforming, WithoutAnInputSizeTheShorterSideIsSetAndTheLongerCapped) {
  const Transform resize(session, yaml("{use: resize, sides: [40, 70]}"), Json::object());
  for (const auto& [width, height, new_width, new_height] :
       {std::array<int64_t, 4>{100, 80, 50, 40}, {20, 30, 40, 60}, {210, 60, 70, 20}}) {
    const Record source = boxes_sample(width, height, {2, 4, 18, 24}, {0});
    const Record resized = resize.apply(source, {}).at(0);
    EXPECT_EQ(field(resized, "image").sizes(), at::IntArrayRef({3, new_height, new_width}));
    const double scale = static_cast<double>(new_width) / static_cast<double>(width);
    EXPECT_THAT(numbers(resized, "boxes"), Near({2 * scale, 4 * scale, 18 * scale, 24 * scale}));
    EXPECT_THAT(numbers(map_back({{*resized.find("boxes")}, {}}, resized, source), "boxes"),
                Near({2, 4, 18, 24}, 1e-4));
  }
  EXPECT_EQ(field(apply("{use: resize, sides: [40, 70]}", sample), "image").sizes(),
            at::IntArrayRef({3, 20, 25}));
  EXPECT_THAT(refusal([&] { Transform(session, yaml("{use: resize, sides: [40]}"), yaml("{}")); }),
              HasSubstr("sides must be"));
}

TEST_F(Transforming, FlipMirrorsPixelsAndBoxesAlike) {
  const Record across = apply("{use: flip, horizontal: 1}", sample);
  EXPECT_THAT(pixel(across, 0, 7), Near({99, 7, 200}));
  EXPECT_THAT(numbers(across, "boxes"), Near({60, 12, 92, 60, 4, 8, 40, 32}));
  const Record down = apply("{use: flip, horizontal: 0, vertical: 1}", sample);
  EXPECT_THAT(pixel(down, 3, 0), Near({3, 79, 200}));
  EXPECT_THAT(numbers(down, "boxes"), Near({8, 20, 40, 68, 60, 48, 96, 72}));
  double flipped = 0;
  for (int seed = 0; seed < 400; ++seed)
    flipped += pixel(apply("use: flip", sample, seed), 0, 0)[0] / 99;
  EXPECT_NEAR(flipped, 200, 35);
}

TEST_F(Transforming, AChainOfTransformsMapsBackToTheSource) {
  const Record moved = apply("{use: flip, horizontal: 1, vertical: 1}",
                             apply("use: resize", apply("{use: flip, horizontal: 1}", sample)));
  const Record back = map_back({{*moved.find("boxes")}, {}}, moved, sample);
  EXPECT_THAT(numbers(back, "boxes"), Near(numbers(sample, "boxes"), 1e-4));
}

TEST_F(Transforming, CropKeepsExactlyTheObjectsWhoseCentresItHolds) {
  const Numbers boxes = numbers(sample, "boxes");
  int whole = 0;
  std::set<size_t> counts;
  for (int seed = 0; seed < 600; ++seed) {
    const Record cropped = apply("use: ssd_crop", sample, seed);
    const double left = pixel(cropped, 0, 0)[0];
    const double top = pixel(cropped, 0, 0)[1];
    const auto width = static_cast<double>(field(cropped, "image").size(2));
    const auto height = static_cast<double>(field(cropped, "image").size(1));
    whole += width == 100 && height == 80 ? 1 : 0;
    ASSERT_TRUE(width >= 30 && height >= 24 && width <= 2 * height + 3 && height <= 2 * width + 3);

    Numbers expected;
    Numbers labels;
    for (const size_t i : {0, 4}) {
      const double x = (boxes[i] + boxes[i + 2]) / 2 - left;
      const double y = (boxes[i + 1] + boxes[i + 3]) / 2 - top;
      if (x <= 0 || x >= width || y <= 0 || y >= height) continue;
      expected.insert(expected.end(),
                      {std::max(boxes[i] - left, 0.0), std::max(boxes[i + 1] - top, 0.0),
                       std::min(boxes[i + 2] - left, width), std::min(boxes[i + 3] - top, height)});
      labels.push_back(i == 0 ? 3 : 5);
    }
    ASSERT_THAT(numbers(cropped, "boxes"), Near(expected));
    ASSERT_THAT(numbers(cropped, "labels"), Near(labels));
    counts.insert(labels.size());
  }
  EXPECT_NEAR(whole, 100, 30);
  EXPECT_THAT(counts, ElementsAre(1, 2));
}

TEST_F(Transforming, CropRedrawsOnlyWhenOverlapsStraddleTheLevel) {
  // With sides of 0.9 or more, a window overlaps the whole-image box by over 0.8, and the small one
  // by about 0.01.
  const Record mixed = boxes_sample(100, 100, {0, 0, 100, 100, 45, 45, 55, 55}, {0, 0});
  const auto crops = [&](const std::string& level) {
    int count = 0;
    for (int seed = 0; seed < 40; ++seed) {
      count += apply("{use: ssd_crop, min_side: 0.9, overlap_levels: " + level + "}", mixed, seed)
                           .find("to_source") != nullptr
                   ? 1
                   : 0;
    }
    return count;
  };
  EXPECT_EQ(crops("0.5"), 0);
  EXPECT_GT(crops("0.9"), 10);
}

TEST_F(Transforming, CropLeavesAnImageWithoutObjectsWhole) {
  for (int seed = 0; seed < 20; ++seed) {
    EXPECT_EQ(field(apply("use: ssd_crop", boxes_sample(100, 80, {}, {}), seed), "image").numel(),
              24000);
  }
}

TEST_F(Transforming, EachColourChangeBlendsTowardsItsOwnBase) {
  const Record two{
      {{"image", tensor({150, 60, 100, 60, 40, 60}, {3, 1, 2}, at::kByte), TK_ROLE_IMAGE}}, {}};
  const Numbers before = numbers(two, "image");
  const double grey = 0.299 * 150 + 0.587 * 100 + 0.114 * 40;
  const std::map<std::string, Numbers> bases{{"contrast: 0, saturation: 0", {0, 0}},
                                             {"brightness: 0, saturation: 0", {84, 84}},
                                             {"brightness: 0, contrast: 0", {grey, 60}}};
  for (const auto& [others, base] : bases) {
    std::set<double> factors;
    for (int seed = 0; seed < 100; ++seed) {
      const Numbers after =
          numbers(apply("{use: color_jitter, " + others + "}", two, seed), "image");
      const size_t furthest = base[0] == grey ? 4 : 0;
      const double factor = (after[furthest] - base[0]) / (before[furthest] - base[0]);
      for (size_t i = 0; i < 6; ++i)
        ASSERT_NEAR(after[i], std::lerp(base[i % 2], before[i], factor), 1) << others;
      factors.insert(factor);
    }
    EXPECT_NEAR(*factors.begin(), 0.6, 0.05);
    EXPECT_NEAR(*factors.rbegin(), 1.4, 0.05);
  }
  EXPECT_EQ(numbers(two, "image"), before);
}

TEST_F(Transforming, NormalizeUsesImageNetsStatistics) {
  const Record normalized = apply("use: normalize", sample);
  EXPECT_THAT(pixel(normalized, 51, 0),
              Near({(0.2 - 0.485) / 0.229, -0.456 / 0.224, (200 / 255.0 - 0.406) / 0.225}));
  EXPECT_THAT(refusal([&] { apply("use: color_jitter", normalized); }),
              HasSubstr("before normalize"));
}

}  // namespace
}  // namespace toolkit::test
