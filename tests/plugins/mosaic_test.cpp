#include <set>

#include <ATen/ops/zeros.h>

#include "host/data/transforms.hpp"
#include "support/object_masks.hpp"

namespace toolkit::test {
namespace {

class Mosaics : public HostTest {
 protected:
  /// A black image of 80 by 60, with an object of 40 by 30 whose class is in the mask, and whose
  /// shade is 50 times that.
  static Record with_object(int64_t label) {
    Record sample = boxes_sample(80, 60, {12, 20, 52, 50}, {static_cast<double>(label)});
    const at::Tensor mask = at::zeros({1, 60, 80}, at::kByte);
    mask.slice(1, 20, 50).slice(2, 12, 52).fill_(label);
    field(sample, "image").copy_(mask.mul(50));
    sample.set({"mask", mask, TK_ROLE_MASK});
    return sample;
  }

  /// By default, the samples that it draws have the classes 2, 3 and 4.
  Record mosaic(const std::string& options, int64_t seed, const Record& sample = with_object(1),
                const DrawSample& others = {}) {
    int64_t label = 1;
    const DrawSample in_turn = [&](RandomKey /*key*/) { return with_object(++label); };
    const Transform transform(session, yaml("{use: mosaic, " + options + "}"), description);
    return transform
        .apply(sample, {.training = true, .key = RandomKey(seed)}, others ? others : in_turn)
        .at(0);
  }

  Json description = yaml("input_size: [60, 80]");
};

TEST_F(Mosaics, BoxesFollowTheirPixelsAndMasks) {
  description = yaml("input_size: [64, 96]");
  std::set<int64_t> counts;
  for (int seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    const Record made =
        mosaic(fmt::format("chance: 0.7, zoom: [0.3, 1.2], letterbox: {}", seed % 2 == 0), seed);
    ASSERT_EQ(field(made, "image").sizes(), at::IntArrayRef({3, 64, 96}));
    const at::Tensor& labels = field(made, "labels");
    ASSERT_EQ(field(made, "boxes").size(0), labels.size(0));
    for (int64_t i = 0; i < labels.size(0); ++i) {
      const Numbers box = numbers(field(made, "boxes")[i]);
      const auto label = labels[i].item<int64_t>();
      ASSERT_THAT(bounds_of(field(made, "mask")[0].eq(label)), Near(box, 1.01));
      // But for the pixels at its edge, which are blended.
      const auto within = [&](size_t axis, const at::Tensor& plane) {
        return plane.slice(axis == 0 ? -1 : -2, std::llround(box[axis]) + 1,
                           std::llround(box[axis + 2]) - 1);
      };
      ASSERT_TRUE(within(0, within(1, field(made, "image"))).eq(50 * label).all().item<bool>());
    }
    counts.insert(labels.size(0));
  }
  EXPECT_THAT(counts, AllOf(Contains(1), Contains(4)));
}

TEST_F(Mosaics, AnObjectIsDroppedOnlyIfLittleOfItShows) {
  int dropped = 0;
  for (int seed = 0; seed < 60; ++seed) {
    const Record made = mosaic("chance: 1, zoom: [1, 1]", seed);
    for (int label = 1; label <= 4; ++label) {
      const double shown = field(made, "mask").eq(label).sum().item<double>() / (40 * 30);
      const bool kept = field(made, "labels").eq(label).any().item<bool>();
      EXPECT_TRUE(kept ? shown > 0.05 : shown < 0.5) << seed << ": " << shown;
      dropped += kept ? 0 : 1;
    }
  }
  EXPECT_GT(dropped, 0);
}

TEST_F(Mosaics, OneImageIsScaledAndLiesAnywhereOnGrey) {
  description = yaml("input_size: [80, 80]");
  std::set<double> places;
  for (int seed = 0; seed < 20; ++seed) {
    for (const bool letterbox : {true, false}) {
      const Record made =
          mosaic(fmt::format("chance: 0, zoom: [0.5, 0.5], letterbox: {}", letterbox), seed);
      const Numbers box = numbers(made, "boxes");
      ASSERT_THAT((Numbers{box.at(2) - box[0], box[3] - box[1]}),
                  Near({20, letterbox ? 15.0 : 20.0}, 1e-4));
      EXPECT_EQ(field(made, "image")[0].ne(114).sum().item<int64_t>(), 40 * (letterbox ? 30 : 40));
      places.insert(box[0]);
    }
  }
  EXPECT_GT(places.size(), 10);
}

TEST_F(Mosaics, ImagesWithoutObjectsTakePart) {
  const Record empty = boxes_sample(30, 50, {}, {});
  const DrawSample empties = [&](RandomKey /*key*/) -> const Record& { return empty; };
  for (int seed = 0; seed < 10; ++seed) {
    const Record none = mosaic("chance: 0.5", seed, empty, empties);
    EXPECT_EQ(field(none, "boxes").sizes(), at::IntArrayRef({0, 4}));
    EXPECT_EQ(field(none, "labels").numel(), 0);
    const Record one = mosaic("chance: 1, zoom: [0.2, 0.2]", seed,
                              boxes_sample(80, 60, {12, 20, 52, 50}, {7}), empties);
    EXPECT_THAT(numbers(one, "labels"), ElementsAre(7));
    EXPECT_EQ(field(one, "labels").scalar_type(), at::kLong);
  }
}

TEST_F(Mosaics, TheKeyAloneDecidesWhatIsDrawnAndWhereItGoes) {
  std::vector<uint64_t> draws;
  const DrawSample by_key = [&](RandomKey key) {
    return with_object(static_cast<int64_t>(2 + draws.emplace_back(key.draw(0)) % 3));
  };
  const auto made = [&](int64_t seed) {
    draws.clear();
    const Record record = mosaic("chance: 1", seed, with_object(1), by_key);
    return std::tuple(numbers(record, "image"), numbers(record, "boxes"), draws);
  };
  const auto first = made(1);
  EXPECT_EQ(std::set(draws.begin(), draws.end()).size(), 3);
  EXPECT_FALSE(made(2) == first);
  EXPECT_TRUE(made(1) == first);
}

TEST_F(Mosaics, DrawnSamplesPassThroughTheTransformsBeforeIt) {
  const Recipe settings(
      yaml("transforms: {flip: {horizontal: 1}, mosaic: {chance: 1, zoom: [0.2]}}"), registry);
  // Its red falls from left to right only once it is flipped.
  const Record sample = boxes_sample(80, 60, {0, 0, 80, 60}, {0});
  const Record made = Transforms(session, settings, description)
                          .apply_rest({sample}, {.training = true},
                                      [&](RandomKey /*key*/) { return std::vector{sample}; })
                          .at(0);
  ASSERT_EQ(field(made, "boxes").size(0), 4);
  for (const at::Tensor& box : field(made, "boxes").round().to(at::kLong).unbind()) {
    const at::Tensor row = field(made, "image")[0][box[1].item<int64_t>()];
    EXPECT_GT(row[box[0].item<int64_t>()].item<int>(), row[box[2].item<int64_t>() - 1].item<int>());
  }
}

TEST_F(Mosaics, WhatItCannotDoIsRefused) {
  EXPECT_THAT(refusal([&] { mosaic("zoom: [2, 1]", 0); }), HasSubstr("least and the greatest"));
  Record posed = with_object(1);
  posed.set({"joints", tensor({40, 8, 1}, {1, 1, 3}), TK_ROLE_KEYPOINTS});
  EXPECT_THAT(refusal([&] { mosaic("chance: 0", 0, posed); }), HasSubstr("keypoints 'joints'"));
  description = Json::object();
  EXPECT_THAT(refusal([&] { mosaic("chance: 0", 0); }), HasSubstr("input_size"));
}

}  // namespace
}  // namespace toolkit::test
