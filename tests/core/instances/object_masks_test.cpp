// The role of objects' masks: through transforms, the codec, and back to the source.
#include "support/object_masks.hpp"

#include <ATen/ops/stack.h>
#include <ATen/ops/upsample_bilinear2d.h>

#include "host/data/transforms.hpp"
#include "host/infer/map_back.hpp"

namespace toolkit::test {
namespace {

class ObjectMasks : public HostTest {
 protected:
  /// A ring and an L, which are also painted into the image's first two channels.
  static Record two_shapes() {
    const at::Tensor ring = disc(90, 120, 40, 35, 24).logical_xor(disc(90, 120, 40, 35, 9));
    const at::Tensor corner = at::zeros({90, 120}, at::kBool);
    corner.slice(0, 30, 85).slice(1, 60, 110).fill_(true);
    corner.slice(0, 30, 65).slice(1, 60, 92).fill_(false);
    const at::Tensor planes = at::stack({ring, corner});
    Record sample = masks_sample(planes);
    field(sample, "image").slice(0, 0, 2).copy_(planes.to(at::kByte).mul(255));
    field(sample, "labels")[1].fill_(1);
    return sample;
  }

  Record transformed(const std::string& entry, int64_t seed) {
    const Transform transform(session, yaml(entry), description);
    return transform.apply(two_shapes(), {.training = true, .key = RandomKey(seed)}).at(0);
  }

  static at::Tensor mapped_back(const Field& masks, const Record& sample, int64_t objects) {
    const Record found = map_back({{masks}, {}}, sample, two_shapes());
    return dense_masks(field(found, "masks"), objects, 90, 120);
  }

  Json description = yaml("{input_size: [128, 192], classes: [ring, corner]}");
};

TEST_F(ObjectMasks, TheyFollowTheirPixelsThroughEveryGeometricTransform) {
  for (const char* entry :
       {"use: resize", "{use: resize, letterbox: true}", "{use: flip, vertical: 0.5}",
        "use: ssd_crop", "{use: rotate, degrees: 180, zoom: 1.5, shift: 0.3, chance: 1}",
        "{use: mosaic, chance: 0.7, zoom: [0.6, 1.5]}"}) {
    int64_t objects = 0;
    for (int seed = 0; seed < 25; ++seed) {
      SCOPED_TRACE(fmt::format("{} {}", entry, seed));
      const Record sample = transformed(entry, seed);
      const at::Tensor masks = dense_masks(sample);
      for (int64_t i = 0; i < masks.size(0); ++i, ++objects) {
        const Numbers box = numbers(field(sample, "boxes")[i]);
        ASSERT_THAT(bounds_of(masks[i]), Near(box, 1.01));
        // Nothing of the mask is off its shape, and within its box nothing of the shape is missed.
        const at::Tensor paint = field(sample, "image")[field(sample, "labels")[i].item<int64_t>()];
        ASSERT_EQ(paint.masked_select(masks[i]).lt(10).sum().item<int64_t>(), 0);
        const auto in_box = [&](const at::Tensor& plane) {
          return plane.slice(0, std::lround(box[1]), std::lround(box[3]))
              .slice(1, std::lround(box[0]), std::lround(box[2]));
        };
        ASSERT_EQ(in_box(paint.gt(245).logical_and(masks[i].logical_not())).sum().item<int64_t>(),
                  0);
      }
    }
    EXPECT_GE(objects, 25) << entry;
  }
}

TEST_F(ObjectMasks, LogitsAreResizedBilinearlyAndCutAtZero) {
  const at::Tensor logits = at::arange(3 * 13 * 17).square().add(1).sin().view({3, 13, 17});
  logits[2].fill_(-1);
  const at::Tensor expected =
      at::upsample_bilinear2d(logits.to(at::kDouble).unsqueeze(0), {90, 120}, false)[0].gt(0);
  ASSERT_GT(expected.sum().item<int64_t>(), 5000);
  const Field field{"masks", logits, TK_ROLE_OBJECT_MASKS};
  EXPECT_TRUE(mapped_back(field, transformed("use: resize", 0), 3).equal(expected));
  EXPECT_TRUE(
      mapped_back(field, transformed("{use: flip, horizontal: 1}", 0), 3).equal(expected.flip(2)));
}

TEST_F(ObjectMasks, RunsAndLogitsComeBackToWhereTheyWere) {
  const at::Tensor original = dense_masks(two_shapes());
  for (const char* entry : {"{use: resize, letterbox: true}", "{use: flip, vertical: 1}",
                            "{use: rotate, degrees: 10, chance: 1}"}) {
    const Record sample = transformed(entry, 1);
    const Field logits{"masks", dense_masks(sample).to(at::kFloat).sub(0.5), TK_ROLE_OBJECT_MASKS};
    for (const Field& masks : {*sample.find("masks"), logits})
      EXPECT_GT(mask_iou(mapped_back(masks, sample, 2), original), 0.97) << entry;
  }
}

TEST_F(ObjectMasks, ThreeHundredInALargePhotoTakeLittleMemory) {
  // Neither photo has pixels of its own.
  const auto blank = [](int64_t height, int64_t width) {
    return Record{{image_field(at::zeros({1}, at::kByte).expand({3, height, width}))}, {}};
  };
  Record sample = blank(400, 400);
  sample.set({"to_source", tensor({15, 0, 0, 0, 10, 0, 0, 0, 1}, {3, 3}, at::kDouble)});
  const at::Tensor logits = at::zeros({300, 100, 100}).sub(1);
  for (int64_t i = 0; i < 300; ++i)
    logits[i].narrow(0, 1 + i / 20 * 5, 3).narrow(1, 1 + i % 20 * 4, 3).fill_(1);
  const Record found =
      map_back({{{"masks", logits, TK_ROLE_OBJECT_MASKS}}, {}}, sample, blank(4000, 6000));
  EXPECT_EQ(field(found, "masks").size(0), 300 * 120);
  EXPECT_THAT(numbers(field(found, "masks")[299 * 120 + 60]), Near({299, 2900, 4620, 4800}));
}

TEST_F(ObjectMasks, TheCodecLeavesOutCrowdsAndGivesEachDetectionItsQuerysMask) {
  const Codec codec(session, yaml("{use: query_masks, score_threshold: 0.5}"), description);
  Record sample = two_shapes();
  sample.set({"crowd", tensor({1, 0}, {2}, at::kBool), TK_ROLE_PER_OBJECT});
  const Record encoded = codec.encode(sample, {});
  EXPECT_THAT(numbers(encoded, "target_mask_size"), Near({90, 120}));
  EXPECT_TRUE(
      dense_masks(field(encoded, "target_masks"), 1, 90, 120)[0].equal(dense_masks(sample)[1]));

  Record outputs{{{"logits", tensor({1, -9, -9, -9, -9, 2}, {3, 2})},
                  {"pred_boxes", tensor(Numbers(12, 0.5), {3, 4})},
                  {"mask_queries", tensor({1, 0, 5, 5, 0, 2}, {3, 2})},
                  {"mask_features", tensor({1, 2, 3, 4}, {2, 1, 2})}},
                 {}};
  EXPECT_THAT(numbers(codec.decode(sample, outputs), "masks"), Near({6, 8, 1, 2}));
  outputs.set({"logits", tensor(Numbers(6, -9), {3, 2})});
  EXPECT_EQ(field(map_back(codec.decode(sample, outputs), sample, sample), "masks").size(0), 0);
  EXPECT_THAT(refusal([&] { codec.encode(boxes_sample(9, 9, {}, {}), {}); }),
              HasSubstr("only boxes"));
}

TEST_F(ObjectMasks, ATransformThatWouldLeaveThemBehindIsRefusedOnlyWhereTheyAreNeeded) {
  const auto with = [&](const char* codec) {
    const Transforms transforms(
        session,
        recipe("dfine", fmt::format("{{codec: {{use: {}}}, transforms: {{pad: {{}}}}}}", codec)),
        description);
  };
  EXPECT_NO_THROW(with("query_boxes"));
  EXPECT_THAT(refusal([&] { with("query_masks"); }),
              HasSubstr("the transform 'pad' would leave the objects' masks behind"));
}

}  // namespace
}  // namespace toolkit::test
