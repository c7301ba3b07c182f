#include <ATen/ops/stack.h>

#include "host/infer/inference.hpp"
#include "support/object_masks.hpp"

namespace toolkit::test {
namespace {

class Tiles : public HostTest {
 protected:
  /// Stands for a network of 64 pixels: the object of class c is what is bright in the channel c,
  /// if that is at least 20 pixels.
  static Record find_bright(const Record& batch) {
    const at::Tensor bright = field(batch, "image")[0].gt(0);
    Numbers logits(9, -9);
    Numbers boxes(12, 0.5);
    for (int64_t c = 0; c < 3; ++c) {
      if (bright[c].sum().item<int64_t>() < 20) continue;
      const Numbers box = bounds_of(bright[c]);
      logits[4 * c] = 3;
      std::ranges::copy(Numbers{(box[0] + box[2]) / 128, (box[1] + box[3]) / 128,
                                (box[2] - box[0]) / 64, (box[3] - box[1]) / 64},
                        boxes.begin() + 4 * c);
    }
    return {{{"logits", tensor(logits, {1, 3, 3})},
             {"pred_boxes", tensor(boxes, {1, 3, 4})},
             {"mask_queries", tensor({1, 0, 0, 0, 1, 0, 0, 0, 1}, {1, 3, 3})},
             {"mask_features", bright.to(at::kFloat).sub(0.5).unsqueeze(0)}},
            {}};
  }

  Record predict(const at::Tensor& planes, int64_t tile) {
    const Recipe tiled =
        recipe("dfine", fmt::format("{{input_size: 64, model: {{queries: 3}}, codec: {{use: "
                                    "query_masks, score_threshold: 0.1}},"
                                    " filters: {{merge_tiles: {{tile_size: {}}}}}}}",
                                    tile));
    const Network network(session, tiled,
                          yaml("{input_size: [64], channels: 3, classes: [r, g, b]}"));
    Record found;
    Record source{{image_field(planes.to(at::kByte).mul(255))}, {}};
    run_inference(
        session, tiled, FrozenGraph(network, {}),
        {.label = "",
         .count = 1,
         .load = [&](int64_t) { return source; },
         .on_prediction = [&](const Record&, const Record& prediction) { found = prediction; },
         .forward = find_bright});
    found.set(*source.image());
    return found;
  }

  /// Each row is a window, a box and a score, in an image of 200 by 100.
  Record merged(const std::vector<Numbers>& rows) {
    Numbers all;
    for (const Numbers& row : rows) all.insert(all.end(), row.begin(), row.end());
    const at::Tensor table = tensor(all, {std::ssize(rows), 9});
    Record prediction = boxes_sample(1, 1, numbers(table.slice(1, 4, 8)), Numbers(rows.size(), 0));
    prediction.set({"tiles", table.slice(1, 0, 4), TK_ROLE_PER_OBJECT});
    prediction.set({"scores", table.select(1, 8), TK_ROLE_PER_OBJECT});
    return Filter(session, yaml("{use: merge_tiles, tile_size: 120}"), Json::object())
        .apply(boxes_sample(200, 100, {}, {}), prediction);
  }
};

TEST_F(Tiles, SmallLargeAndLongObjectsAreEachFoundOnceAndWhole) {
  const at::Tensor line = at::zeros({300, 430}, at::kBool);
  line.slice(0, 250, 252).slice(1, 30, 400).fill_(true);
  const at::Tensor planes =
      at::stack({disc(300, 430, 55, 53, 5), disc(300, 430, 250, 130, 90), line});
  EXPECT_THAT(numbers(predict(planes, 0), "labels"), ElementsAre(1));
  const Record found = predict(planes, 64);
  EXPECT_EQ(found.find("tiles"), nullptr);
  const Numbers labels = numbers(found, "labels");
  ASSERT_THAT(labels, testing::UnorderedElementsAre(0, 1, 2));
  for (int64_t i = 0; i < 3; ++i) {
    const at::Tensor truth = planes[std::lround(labels[i])];
    // The large one is taken from the whole image, which is coarse.
    EXPECT_GT(mask_iou(dense_masks(found)[i], truth), labels[i] == 1 ? 0.93 : 0.999);
    EXPECT_THAT(numbers(field(found, "boxes")[i]),
                Near(bounds_of(truth), labels[i] == 1 ? 7 : 0.01));
  }
}

TEST_F(Tiles, AnObjectInsideAnotherStaysAndAWeakBoxInflatesNone) {
  const Record found = merged({{0, 0, 120, 100, 85, 10, 115, 90, 0.9},
                               {0, 0, 120, 100, 90, 40, 100, 50, 0.8},
                               {80, 0, 200, 100, 80, 5, 125, 95, 0.1},
                               {80, 0, 200, 100, 90, 41, 100, 51, 0.7}});
  EXPECT_THAT(numbers(found, "boxes"), Near({85, 10, 115, 90, 90, 40, 100, 50}));
  EXPECT_THAT(numbers(found, "scores"), Near({0.9, 0.8}));
}

TEST_F(Tiles, APartTakesTheShapeOfItsWholeAndCountsHalfWithoutOne) {
  const Record found = merged({{0, 0, 120, 100, 110, 10, 120, 30, 0.9},
                               {0, 0, 120, 100, 105, 60, 120, 80, 0.8},
                               {80, 0, 200, 100, 110, 10, 160, 30, 0.7}});
  EXPECT_THAT(numbers(found, "boxes"), Near({110, 10, 160, 30, 105, 60, 120, 80}));
  EXPECT_THAT(numbers(found, "scores"), Near({0.9, 0.4}));
}

TEST_F(Tiles, PartsThatShowBothEndsOfAnObjectKeepItsScore) {
  const Record found = merged({{0, 0, 120, 100, 20, 10, 120, 30, 0.9},
                               {0, 0, 120, 100, 20, 60, 120, 80, 0.8},
                               {80, 0, 200, 100, 80, 10, 190, 30, 0.7}});
  EXPECT_THAT(numbers(found, "boxes"), Near({20, 10, 190, 30, 20, 60, 120, 80}));
  EXPECT_THAT(numbers(found, "scores"), Near({0.9, 0.4}));
}

TEST_F(Tiles, TheWholeImageIsTrustedOnlyWithLargeObjects) {
  const Record found =
      merged({{0, 0, 200, 100, 20, 50, 180, 90, 0.8}, {0, 0, 200, 100, 10, 10, 20, 20, 0.8}});
  EXPECT_THAT(numbers(found, "scores"), Near({0.8, 0.4}));
}

TEST_F(Tiles, SizesThatMakeNoSenseAreRefused) {
  EXPECT_THAT(refusal([&] { predict(at::zeros({3, 99, 99}), 4); }), HasSubstr("side in pixels"));
  EXPECT_THAT(refusal([&] { predict(at::zeros({3, 2000, 2000}), 16); }), HasSubstr("raise --tile"));
}

TEST_F(Tiles, ATrainingTileKeepsTheResolutionAndMostlyHoldsAnObject) {
  const at::Tensor planes = at::stack({disc(200, 250, 30, 170, 8), disc(200, 250, 200, 20, 8)});
  const Transform crop(session, yaml("{use: tile_crop, size: 40, whole: 0}"), Json::object());
  int with_object = 0;
  for (int seed = 0; seed < 50; ++seed) {
    const Record tile =
        crop.apply(masks_sample(planes), {.training = true, .key = RandomKey(seed)}).at(0);
    ASSERT_EQ(field(tile, "image").sizes(), at::IntArrayRef({3, 40, 40}));
    const at::Tensor masks = dense_masks(tile);
    if (masks.size(0) == 0) continue;
    ++with_object;
    const Numbers corner = numbers(field(tile, "image").select(1, 0).select(1, 0));
    EXPECT_TRUE(masks[0].equal(
        planes.any(0).narrow(0, std::lround(corner[1]), 40).narrow(1, std::lround(corner[0]), 40)));
    EXPECT_THAT(numbers(tile, "boxes"), Near(bounds_of(masks[0])));
  }
  EXPECT_THAT(with_object, AllOf(testing::Gt(25), testing::Lt(47)));
}

}  // namespace
}  // namespace toolkit::test
