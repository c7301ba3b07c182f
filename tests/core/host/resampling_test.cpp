#include <ATen/ops/rand.h>
#include <ATen/ops/upsample_bilinear2d.h>

#include "host/infer/map_back.hpp"
#include "host/train/rescale.hpp"
#include "support/host_test.hpp"

namespace toolkit::test {
namespace {

TEST(Rescaling, SidesAreRoundedToTheMultipleWithHalvesToEven) {
  EXPECT_EQ(scaled_size(352, 0.75, 32), 256);
  EXPECT_EQ(scaled_size(352, 1.25, 32), 448);
  EXPECT_EQ(scaled_size(320, 0.75, 32), 256);
  EXPECT_EQ(scaled_size(320, 1.25, 32), 384);
  EXPECT_EQ(scaled_size(32, 0.25, 32), 32);
}

TEST(Rescaling, FieldsFollowTheirRolesWithCornersAligned) {
  const at::Tensor row = tensor({0, 6}, {1, 1, 1, 2});
  const Batch batch{{{{"a", row, TK_ROLE_IMAGE},
                      {"soft", row, TK_ROLE_MASK},
                      {"classes", row.to(at::kLong), TK_ROLE_MASK},
                      {"b", tensor({0, 0, 1, 1}, {1, 4}), TK_ROLE_BOXES},
                      {"plain", row}},
                     {}},
                    {"sample"}};
  const Record scaled = rescale(batch, 2, 1).record;
  EXPECT_THAT(numbers(scaled, "a"), Near({0, 2, 4, 6, 0, 2, 4, 6}));
  EXPECT_THAT(numbers(scaled, "soft"), Near({0, 2, 4, 6, 0, 2, 4, 6}));
  EXPECT_THAT(numbers(scaled, "classes"), Near({0, 0, 6, 6, 0, 0, 6, 6}));
  EXPECT_THAT(numbers(scaled, "b"), Near({0, 0, 2, 2}));
  EXPECT_THAT(numbers(scaled, "plain"), Near({0, 6}));
  EXPECT_THAT(numbers(rescale(batch, 1, 32).record, "a"), Near({0, 6}));
  // As in the middle of a pipeline.
  EXPECT_TRUE(rescale({}, 2, 1).record.fields.empty());
}

TEST(MappingBack, ResamplesAMapAsPyTorchsInterpolateDoes) {
  const Record source = boxes_sample(37, 11, {}, {});
  Record sample = boxes_sample(16, 16, {}, {});
  sample.set({"to_source", tensor({-37 / 16.0, 0, 37, 0, 11 / 16.0, 0, 0, 0, 1},
                                  {3, 3})});  // Resized and mirrored.
  for (const int64_t side : {16, 4}) {
    const at::Tensor map = at::rand({2, side, side});
    const at::Tensor expected =
        at::upsample_bilinear2d(map.unsqueeze(0), {11, 37}, false)[0].flip(2);
    EXPECT_THAT(numbers(map_back({{{"map", map, TK_ROLE_HEATMAP}}, {}}, sample, source), "map"),
                Near(numbers(expected), 1e-4));
  }
  const Record classes =
      map_back({{{"ids", tensor({0, 9}, {1, 1, 2}, at::kByte), TK_ROLE_MASK}}, {}}, sample, source);
  EXPECT_FALSE(field(classes, "ids").remainder(9).any().item<bool>());
  EXPECT_EQ(numbers(classes, "ids").front(), 9);
}

}  // namespace
}  // namespace toolkit::test
