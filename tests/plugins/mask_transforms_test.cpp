#include <cmath>

#include "host/infer/map_back.hpp"
#include "support/mask_test.hpp"

namespace toolkit::test {
namespace {

class MaskTransforms : public MaskTest {
 protected:
  Record apply(const std::string& entry, const Record& sample, const Json& size = {1},
               int64_t seed = 0) {
    return Transform(session, yaml(entry), {{"input_size", size}})
        .apply(sample, {.key = RandomKey(seed)})
        .at(0);
  }
};

TEST_F(MaskTransforms, AntialiasedResizingGivesPillowsBytes) {
  const Record sample{
      {{"image", tensor(peers["pairs"][0][0], {1, 14, 19}, at::kByte), TK_ROLE_IMAGE}}, {}};
  for (const Json& expected : peers["resized"]) {
    EXPECT_EQ(numbers(apply("{use: resize, antialias: true}", sample, expected["size"]), "image"),
              expected["pixels"].get<Numbers>());
  }
}

TEST_F(MaskTransforms, SoftMasksKeepTheirBlurredEdges) {
  Record sample = boxes_sample(4, 1, {}, {});
  sample.set({"mask", tensor({0, 0, 1, 1}, {1, 1, 4}, at::kByte), TK_ROLE_MASK});
  // The taps are 3/7, 3/7 and 1/7.
  EXPECT_THAT(
      numbers(apply("{use: resize, antialias: true, soft_masks: true}", sample, {1, 2}), "mask"),
      Near({36 / 255.0, 219 / 255.0}));
  EXPECT_THAT(numbers(apply("{use: resize, antialias: true}", sample, {1, 2}), "mask"),
              Near({0, 1}));
}

TEST_F(MaskTransforms, RotationMovesImageAndMaskAlikeAndRecordsTheWayBack) {
  Record sample{{*boxes_sample(100, 80, {}, {}).find("image")}, {}};
  sample.set({"mask", field(sample, "image").slice(0, 0, 1).clone(), TK_ROLE_MASK});
  double largest = 0;
  for (int seed = 0; seed < 20; ++seed) {
    const Record turned = apply("{use: rotate, degrees: 40, chance: 1}", sample, {1}, seed);
    // A pixel's value is where it came from.
    const Numbers origin = numbers(field(turned, "image").select(2, 70).select(1, 30));
    const Record back = map_back(
        {{{"point", tensor({70.5, 30.5, 1}, {1, 1, 3}), TK_ROLE_KEYPOINTS}}, {}}, turned, sample);
    EXPECT_THAT(numbers(back, "point"), Near({origin[0] + 0.5, origin[1] + 0.5, 1}, 0.55));
    EXPECT_NEAR(field(turned, "mask")[0][30][70].item<double>(), origin[0], 1);
    largest = std::max(largest, std::abs(std::asin(numbers(turned, "to_source")[3])) * 180 / M_PI);
  }
  EXPECT_NEAR(largest, 35, 5);
  EXPECT_THAT(refusal([&] { apply("{use: rotate, chance: 1}", boxes_sample(9, 9, {}, {})); }),
              HasSubstr("only images and masks"));
}

TEST_F(MaskTransforms, ZoomAndShiftStayWithinTheirBoundsAndRecordTheWayBack) {
  const Record sample{{*boxes_sample(100, 80, {}, {}).find("image")}, {}};
  Numbers scales;
  Numbers shifts;
  for (int seed = 0; seed < 40; ++seed) {
    const Record moved =
        apply("{use: rotate, degrees: 0, zoom: 2, shift: 0.1, chance: 1}", sample, {1}, seed);
    const Numbers origin = numbers(field(moved, "image").select(2, 60).select(1, 35));
    const Numbers way = numbers(moved, "to_source");
    EXPECT_NEAR(way[0] * 60.5 + way[2], origin[0] + 0.5, 0.55);
    EXPECT_NEAR(way[4] * 35.5 + way[5], origin[1] + 0.5, 0.55);
    scales.push_back(std::log2(way[0]));
    shifts.push_back((way[0] * 50 + way[2] - 50) / 10);
  }
  for (const Numbers& drawn : {scales, shifts}) {
    EXPECT_NEAR(std::ranges::min(drawn), -0.9, 0.1);
    EXPECT_NEAR(std::ranges::max(drawn), 0.9, 0.1);
  }
}

}  // namespace
}  // namespace toolkit::test
