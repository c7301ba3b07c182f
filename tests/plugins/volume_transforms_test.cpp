#include <ATen/ops/cat.h>

#include "host/infer/map_back.hpp"
#include "support/volume_test.hpp"

namespace toolkit::test {
namespace {

class VolumeTransforms : public VolumeTest {
 protected:
  Record apply(const std::string& entry, const Record& sample, int64_t draw = 0,
               const std::string& description = "{axes: 3, channels: 1}") {
    return Transform(session, yaml(entry), yaml(description))
        .apply(sample, StepContext() / draw)
        .at(0);
  }
  static Record sample_of(const at::Tensor& image, const at::Tensor& mask) {
    return {{{"image", image.to(at::kFloat), TK_ROLE_IMAGE, TK_BATCH_STACK},
             {"mask", mask.to(at::kByte), TK_ROLE_MASK, TK_BATCH_STACK}},
            {}};
  }
  /// The channels are each voxel's x, y and z.
  static at::Tensor ramps(int64_t side) {
    const at::Tensor x = at::arange(side, at::kFloat).expand({1, side, side, side});
    return at::cat({x, x.transpose(2, 3), x.transpose(1, 3)});
  }
};

TEST_F(VolumeTransforms, AnyOrientationComesOutTheSameAndMapsBackExactly) {
  Record source = stored("a.nrrd", awkward_volume().nrrd());
  source.set({"mask", field(source, "image").to(at::kByte), TK_ROLE_MASK});
  Record sample = apply("use: reorient", source);
  // x was along the world's y, y against its x, and z against its z.
  EXPECT_TRUE(field(sample, "image").equal(field(source, "image").transpose(2, 3).flip({1, 3})));
  EXPECT_GT(field(sample, "to_world").diag().min().item<double>(), 0);
  sample = apply("{use: flip, horizontal: 1, depth: 1}", apply("{use: pad, multiple: 7}", sample));
  EXPECT_THAT(field(sample, "mask").sizes(), ElementsAre(1, 7, 7, 7));
  EXPECT_TRUE(field(map_back({{*sample.find("mask")}, {}}, sample, source), "mask")
                  .equal(field(source, "mask")));
}

TEST_F(VolumeTransforms, PaddingPutsTheSmallerHalfFirst) {
  const at::Tensor ones = tensor({1}, {1, 1, 1, 1});
  const Record sample = apply("use: pad", sample_of(ones, ones), 0, "size_multiple: 4");
  EXPECT_THAT(numbers(field(sample, "image").nonzero()), Near({0, 1, 1, 1}));
}

TEST_F(VolumeTransforms, ResamplingKeepsEachValueAtItsPlaceInThePatient) {
  TestVolume volume = awkward_volume();
  volume.size = {16, 8, 4};
  const Record source = stored("a.nrrd", volume.nrrd());
  const Record sample = apply("use: resample", source, 0, "statistics: {spacing: [1.25, 1, 1.5]}");
  EXPECT_THAT(messages,
              Contains("Spacing: 1.25 x 1 x 1.5 mm (z, y, x), the median of the training data"));
  ASSERT_THAT(field(sample, "image").sizes(), ElementsAre(1, 8, 4, 8));
  const Numbers at = numbers(field(source, "to_world")
                                 .inverse()
                                 .mm(field(sample, "to_world"))
                                 .mv(tensor({2.5, 1.5, 3.5, 1}, {4}, at::kDouble))
                                 .sub(0.5));
  EXPECT_NEAR(field(sample, "image")[0][3][1][2].item<double>(), at[0] + 10 * at[1] + 100 * at[2],
              1e-3);
  EXPECT_THAT(refusal([&] { apply("{use: resample, spacing: 0.001}", source); }),
              HasSubstr("check its header"));
}

TEST_F(VolumeTransforms, IntensityFollowsTheDataUnlessItIsSet) {
  const at::Tensor image = tensor({-1000, 0, 100, 900, 1, 1, 5, 5}, {2, 1, 1, 4});
  const std::string data =
      "{axes: 3, channels: 2, statistics: {intensity: [{method: window, window: [-100, 100]}, "
      "{method: zscore}]}}";
  const auto values = [&](const std::string& entry) {
    return numbers(apply(entry, sample_of(image, image), 0, data), "image");
  };
  EXPECT_THAT(values("use: intensity"), Near({-1, 0, 1, 1, -1, -1, 1, 1}));
  EXPECT_THAT(messages,
              Contains(HasSubstr("channel 0, the window -100 to 100; channel 1, each case's own")));
  EXPECT_THAT(values("{use: intensity, window: [0, 200], method: [auto, none]}"),
              Near({-1, -1, 0, 1, 1, 1, 5, 5}));
  EXPECT_THAT(refusal([&] { values("{use: intensity, window: [5, 1]}"); }),
              HasSubstr("the lower first"));
}

TEST_F(VolumeTransforms, HalfOfAllCropsAreCentredOnTheForegroundAndClampedToTheVolume) {
  const at::Tensor mask = at::zeros({1, 40, 40, 40});
  mask[0][1][20][39].fill_(1);
  const Record source = sample_of(mask, mask);
  int hits = 0;
  for (int64_t draw = 0; draw < 200; ++draw) {
    const at::Tensor crop =
        field(apply("{use: patches, size: [4, 6, -1], warp: 0}", source, draw), "mask");
    ASSERT_THAT(crop.sizes(), ElementsAre(1, 4, 6, 40));
    hits += crop[0][1][3][39].item<int>();
  }
  EXPECT_NEAR(hits, 100, 25);
  const Record rounded =
      apply("{use: patches, size: 50}", source, 0, "{axes: 3, size_multiple: 32}");
  EXPECT_THAT(field(rounded, "image").sizes(), ElementsAre(1, 64, 64, 64));
  EXPECT_THAT(messages, Contains(HasSubstr("a crop of 50 becomes 64")));
}

TEST_F(VolumeTransforms, ImageAndLabelsShareOneGridAndWhatLiesOutsideIsIgnored) {
  const Record source = sample_of(ramps(24), ramps(24).slice(0, 0, 1).add(1));
  const Record sample = apply("{use: patches, warp: 1, sigma: 6, magnitude: 400}", source);
  const at::Tensor mask = field(sample, "mask")[0];
  const at::Tensor image = field(sample, "image");
  const at::Tensor inside = mask.ne(255);
  EXPECT_LE(image[0].add(1).sub(mask).abs().masked_select(inside).max().item<double>(), 0.5001);
  EXPECT_GT(image.sub(ramps(24)).abs().mean().item<double>(), 1);
  const at::Tensor at_edge = image.sub(11.5).abs().amax(0).gt(11.499);
  EXPECT_GT(inside.logical_not().sum().item<int>(), 100);
  EXPECT_TRUE(at_edge.logical_or(inside).all().item<bool>());
}

TEST_F(VolumeTransforms, AWarpedCropSeesTheVolumeAroundIt) {
  const at::Tensor mask = at::zeros({1, 48, 48, 48});
  mask[0][24][24][24].fill_(1);
  const Record sample = apply("{use: patches, size: 16, foreground: 1, warp: 1, degrees: 45}",
                              sample_of(ramps(48), mask));
  EXPECT_LT(field(sample, "mask").max().item<int>(), 255);
  EXPECT_GT(field(sample, "image").sub(23.5).abs().max().item<double>(), 8.5);
}

TEST_F(VolumeTransforms, TheElasticFieldHasTheSizeAndSmoothnessOfBlurredNoise) {
  const Record source = sample_of(ramps(48), ramps(48).slice(0, 0, 1));
  const auto inner = [](const at::Tensor& t) {
    return t.slice(1, 6, 42).slice(2, 6, 42).slice(3, 6, 42);
  };
  double square = 0;
  double product = 0;
  for (int64_t draw = 0; draw < 10; ++draw) {
    const Record sample = apply(
        "{use: patches, warp: 1, sigma: 3, magnitude: 60, degrees: 0, shear: 0, shift: 0, scale: "
        "0}",
        source, draw);
    const at::Tensor shift = inner(field(sample, "image").sub(ramps(48)));
    square += shift.square().mean().item<double>() / 10;
    product += shift.slice(3, 3).mul(shift.slice(3, 0, -3)).mean().item<double>() / 10;
  }
  // The deviation of U(-1, 1), times the norm of the normalised kernel.
  EXPECT_NEAR(std::sqrt(square), 60 / std::sqrt(3) * std::pow(6 * std::sqrt(M_PI), -1.5), 0.04);
  EXPECT_NEAR(product / square, std::exp(-0.25), 0.03);
  EXPECT_THAT(messages, ElementsAre("Elastic warp: voxels move by 1 to 1 along each axis (RMS)"));
}

TEST_F(VolumeTransforms, EveryAxisIsShearedByBothOthersAndWholeVolumesShiftByTheirOwnSize) {
  const Record source = sample_of(ramps(20), ramps(20).slice(0, 0, 1));
  at::Tensor sheared = at::zeros({4, 4}, at::kDouble);
  at::Tensor shifted = sheared;
  for (int64_t draw = 0; draw < 40; ++draw) {
    const auto matrix = [&](const std::string& options) {
      return field(apply("{use: patches, warp: 1, degrees: 0, scale: 0, " + options + "}", source,
                         draw),
                   "to_source")
          .abs();
    };
    sheared = sheared.maximum(matrix("shear: 0.2"));
    shifted = shifted.maximum(matrix("shear: 0"));
  }
  EXPECT_THAT(numbers(sheared.slice(0, 0, 3).slice(1, 0, 3)),
              Near({1, 0.2, 0.2, 0.2, 1, 0.2, 0.2, 0.2, 1}, 0.03));
  EXPECT_THAT(numbers(shifted.select(1, 3)), Near({1, 1, 1, 1}, 0.15));
}

}  // namespace
}  // namespace toolkit::test
