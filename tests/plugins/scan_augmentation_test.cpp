#include "support/volume_test.hpp"

namespace toolkit::test {
namespace {

class ScanAugmentation : public VolumeTest {
 protected:
  Record apply(const std::string& entry, const Record& sample, int64_t draw = 0,
               const std::string& more = "") {
    return Transform(session, yaml(entry),
                     yaml("{axes: 3, channels: 1, classes: [a, b, c]" + more + "}"))
        .apply(sample, StepContext() / draw)
        .at(0);
  }
  static Record scan_of(const at::Tensor& image, const at::Tensor& mask) {
    return {{image_field(image.to(at::kFloat)),
             {"mask", mask.to(at::kByte), TK_ROLE_MASK, TK_BATCH_STACK}},
            {}};
  }
};

TEST_F(ScanAugmentation, CropsMeetATinyClassAsOftenAsALargeOneEvenInAPaddedScan) {
  const at::Tensor mask = at::zeros({1, 4, 60, 60}, at::kByte);
  mask.slice(2, 0, 20).fill_(1);
  mask[0][1][50][40] = 2;
  const Record located = apply("use: class_locations", scan_of(mask, mask));
  int tiny = 0;
  for (int64_t draw = 0; draw < 200; ++draw) {
    const Record crop = apply("{use: patches, size: 8, foreground: 1, warp: 0}", located, draw);
    EXPECT_EQ(crop.find("class_locations"), nullptr);
    ASSERT_TRUE(field(crop, "mask").any().item<bool>());
    tiny += field(crop, "mask")[0][3][4][4].item<int>() == 2 ? 1 : 0;
  }
  EXPECT_NEAR(tiny, 100, 25);
}

TEST_F(ScanAugmentation, WithAnIgnoreLabelTheOtherCropsMeetWhatIsAnnotated) {
  const at::Tensor mask = at::zeros({1, 8, 60, 60}, at::kByte).fill_(255);
  mask.select(2, 40).zero_();
  const Record located = apply("use: class_locations", scan_of(mask, mask));
  for (int64_t draw = 0; draw < 20; ++draw)
    EXPECT_EQ(
        field(apply("{use: patches, size: 8, warp: 0}", located, draw), "mask").min().item<int>(),
        0);
}

TEST_F(ScanAugmentation, AWarpInMillimetresKeepsLengthsWhereVoxelsAreNoCubes) {
  Record scan = scan_of(wave({1, 12, 12, 12}, 0.3), at::zeros({1, 12, 12, 12}));
  scan.set({"to_world", tensor({1, 1, 2.5, 1}, {4}, at::kDouble).diag()});
  const auto steps = [&](const std::string& options) {
    const Record warped = apply(
        "{use: patches, warp: 1, magnitude: 0, shear: 0, scale: 0, degrees: 45, " + options + "}",
        scan);
    return field(warped, "to_world").slice(0, 0, 3).slice(1, 0, 3);
  };
  const auto products = [](const at::Tensor& columns) {
    return numbers(columns.t().matmul(columns));
  };
  EXPECT_THAT(products(steps("millimetres: true")), Near({1, 0, 0, 0, 1, 0, 0, 0, 6.25}));
  EXPECT_THAT(products(steps("millimetres: false")),
              Not(Near({1, 0, 0, 0, 1, 0, 0, 0, 6.25}, 0.05)));
  const at::Tensor flat = steps("millimetres: true, in_plane: true, zoom: 2");
  EXPECT_THAT(products(flat), Near({4, 0, 0, 0, 4, 0, 0, 0, 6.25}));
  EXPECT_THAT(numbers(flat[2]), Near({0, 0, 2.5}));
}

TEST_F(ScanAugmentation, ASingleSliceIsTurnedWithinItselfWhateverItsThickness) {
  Record scan = scan_of(at::zeros({1, 1, 12, 12}), at::zeros({1, 1, 12, 12}));
  scan.set({"to_world", tensor({1.25, 1.25, 1, 1}, {4}, at::kDouble).diag()});
  const Record turned = apply(
      "{use: patches, warp: 1, magnitude: 0, shear: 0, scale: 0, degrees: 45, millimetres: true, "
      "in_plane: true}",
      scan);
  EXPECT_THAT(numbers(field(turned, "to_world")[2].slice(0, 0, 3)), Near({0, 0, 1}));
}

TEST_F(ScanAugmentation, MirroringSwapsSidedClassesWithWhatIsAnnotated) {
  Record scan = scan_of(at::zeros({1, 1, 1, 5}), tensor({1, 1, 2, 255, 3}, {1, 1, 1, 5}));
  scan.set({"annotated", tensor({1, 1, 0}, {3}, at::kByte)});
  const Record mirrored = apply("{use: flip, horizontal: 1, swap: [1, 3]}", scan);
  EXPECT_THAT(numbers(mirrored, "mask"), ElementsAre(1, 255, 2, 3, 3));
  EXPECT_THAT(numbers(mirrored, "annotated"), ElementsAre(0, 1, 1));
  EXPECT_THAT(numbers(apply("{use: flip, horizontal: 0, depth: 1, swap: [1, 3]}", scan), "mask"),
              ElementsAre(1, 1, 2, 255, 3));
}

TEST_F(ScanAugmentation, EachChangeOfIntensityKeepsWhatItShould) {
  const at::Tensor image = wave({1, 10, 12, 14}, 0.8).to(at::kFloat).add(0.5);
  image.select(1, 0).zero_();
  const auto changed = [&](const std::string& kind, bool keep_zeros = false) {
    Json entry{{"use", "intensity_jitter"}, {"keep_zeros", keep_zeros}};
    for (const char* name : {"noise", "blur", "brightness", "contrast", "low_resolution", "gamma"})
      entry[name] = name == kind ? 1 : 0;
    for (int64_t draw = 0; draw < 20; ++draw) {
      at::Tensor made = field(apply(to_text(entry), scan_of(image, image), draw), "image");
      if (!made.equal(image)) return made;
    }
    ADD_FAILURE() << kind << " changes nothing";
    return image.clone();
  };
  const auto deviation = [](const at::Tensor& values) { return values.std().item<double>(); };
  EXPECT_LT(deviation(changed("noise").sub(image)), 0.11);
  EXPECT_FALSE(changed("noise", true).select(1, 0).any().item<bool>());
  EXPECT_LT(deviation(changed("blur")), deviation(image));
  EXPECT_LT(deviation(changed("low_resolution")), deviation(image));
  const at::Tensor brighter = changed("brightness");
  EXPECT_TRUE(brighter.allclose(image.mul(brighter.max().div(image.max())), 1e-5, 1e-6));
  EXPECT_LE(changed("contrast").max().item<float>(), image.max().item<float>());
  EXPECT_NEAR(deviation(changed("gamma")), deviation(image), 1e-4);
  EXPECT_NEAR(changed("gamma").mean().item<double>(), image.mean().item<double>(), 1e-4);
}

TEST_F(ScanAugmentation, AScanOfAnotherModalityIsRefusedUnlessThatIsAllowed) {
  const std::string mr = ", statistics: {intensity: [{method: zscore, modality: MR}]}";
  const std::string ct =
      ", statistics: {intensity: [{method: window, window: [0, 80], modality: CT, hounsfield: "
      "true}]}";
  const Record air_and_tissue{{image_field(tensor({-1000, -1000, 40, 40}, {1, 1, 2, 2}))}, {}};
  const Record positive{{image_field(tensor({0, 0, 300, 900}, {1, 1, 2, 2}))}, {}};
  Record tagged = air_and_tissue;
  tagged.texts["modality"] = "PT";
  EXPECT_THAT(refusal([&] { apply("use: intensity", tagged, 0, ct); }),
              HasSubstr("its modality is PT, and the network was trained on CT"));
  EXPECT_THAT(refusal([&] { apply("use: intensity", air_and_tissue, 0, mr); }),
              HasSubstr("values are those of CT"));
  EXPECT_THAT(refusal([&] { apply("use: intensity", positive, 0, ct); }),
              HasSubstr("not in Hounsfield units"));
  EXPECT_THAT(numbers(apply("{use: intensity, any_modality: true}", tagged, 0, ct), "image"),
              Near({-1, -1, 0, 0}));
  EXPECT_THAT(numbers(apply("use: intensity", air_and_tissue, 0, ct), "image"),
              Near({-1, -1, 0, 0}));
}

}  // namespace
}  // namespace toolkit::test
