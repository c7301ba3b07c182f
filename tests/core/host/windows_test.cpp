#include "host/infer/windows.hpp"

#include <ATen/ops/cat.h>
#include <unistd.h>

#include "host/data/cache.hpp"
#include "host/infer/logit_resampler.hpp"
#include "host/infer/map_back.hpp"
#include "support/volume_test.hpp"

namespace toolkit::test {
namespace {

using Windows = VolumeTest;

Record image_sample(Sizes shape) {
  shape.insert(shape.begin(), 1);
  return {{{"image", wave(shape, 0.37).to(at::kFloat), TK_ROLE_IMAGE}}, {}};
}

TEST_F(Windows, TheBlendIsMonaisAndIsDecodedInSlabs) {
  for (const Json& expected : monai["blends"]) {
    const Sizes window = expected["window"];
    int64_t thickest = 0;
    const Record result = slide_windows(
        image_sample(expected["shape"]),
        {.window = window,
         .overlap = expected["overlap"],
         .forward =
             [](const Record& part, int64_t /*index*/, int64_t /*count*/) {
               const at::Tensor& x = field(part, "image");
               return Record{{{"y", at::cat({x.sub(x.mean()), x.cumsum(1).add(x.flip(-1))})}}, {}};
             },
         .decode =
             [&](const Record& slab) {
               thickest = std::max(thickest, field(slab, "y").size(1));
               return slab;
             }});
    const at::Tensor all = field(result, "y").flatten();
    EXPECT_THAT(numbers(all.slice(0, 0, all.numel(), all.numel() / 60 | 1)),
                Near(expected["values"]));
    EXPECT_LE(thickest, window[0]);
  }
}

TEST_F(Windows, SpreadOnesAreEvenlySpacedAndSumsOnTheDiskGiveTheSameBlend) {
  const Record sample{{image_field(at::arange(int64_t{25} * 9, at::kFloat).view({1, 25, 9}))}, {}};
  Numbers firsts;
  Sliding sliding{.window = {10, 12},
                  .overlap = 0.5,
                  .spreads = true,
                  .forward =
                      [&](const Record& part, int64_t /*index*/, int64_t /*count*/) {
                        const at::Tensor& x = field(part, "image");
                        firsts.push_back(x[0][0][1].item<double>() / 9);
                        return Record{{{"y", at::cat({x, x.sub(x.mean())})}}, {}};
                      },
                  .decode = std::identity()};
  const at::Tensor resident = field(slide_windows(sample, sliding), "y");
  EXPECT_THAT(firsts, ElementsAre(0, 5, 10, 15));
  EXPECT_TRUE(resident[0].allclose(field(sample, "image")[0], 1e-5, 1e-3));
  sliding.most_resident_bytes = 0;
  EXPECT_TRUE(field(slide_windows(sample, sliding), "y").equal(resident));
}

TEST_F(Windows, LogitsResampledSlabBySlabAreThoseResampledWhole) {
  const Record source = image_sample({9, 14, 11});
  Record sample = image_sample({7, 5, 12});
  // The sample's x runs against the source's z, its y along x, and its z along y.
  sample.set({"to_source",
              tensor({0, 2.2, 0, 0, 0, 0, 2, 0, -0.75, 0, 0, 9, 0, 0, 0, 1}, {4, 4}, at::kDouble)});
  const Record logits{{{"y", wave({3, 7, 5, 12}, 0.9).to(at::kFloat), TK_ROLE_HEATMAP}}, {}};
  LogitResampler resampler =
      LogitResampler::between(sample, source).value();  // NOLINT(*-optional-access)
  std::vector<at::Tensor> parts;
  for (const at::Tensor& slab : field(logits, "y").split(3, 1))
    parts.push_back(field(resampler.decode({{{"y", slab}}, {}}, std::identity()), "y"));
  EXPECT_TRUE(field(resampler.to_source({{{"y", at::cat(parts, 1)}}, {}}), "y")
                  .allclose(field(map_back(logits, sample, source), "y"), 0, 1e-4));
}

TEST_F(Windows, SamplesBeyondTheCachesMemoryAreKeptOnlyIfItMayUseTheDisk) {
  const Record sample = image_sample({40, 40, 40});
  for (const bool spills : {false, true}) {
    SampleCache cache(sample.bytes() + 1, spills);
    cache.offer(0, {sample});
    cache.offer(1, {sample});
    EXPECT_TRUE(field(cache.find(0).at(0), "image").is_same(field(sample, "image")));
    ASSERT_EQ(cache.find(1).size(), spills ? 1 : 0);
    if (!spills) continue;
    const at::Tensor mapped = field(cache.find(1)[0], "image");
    cache.clear();
    EXPECT_TRUE(mapped.equal(field(sample, "image")));
    EXPECT_THAT(scratch.shell(fmt::format("cat /proc/{}/maps", getpid())),
                ::testing::ContainsRegex("scratch-.* [(]deleted[)]"));
  }
}

TEST_F(Windows, OnlyWhatIsLargeGetsThemUnlessTheyAreAskedFor) {
  const auto window = [&](const std::string& eval, const Sizes& shape) {
    return WindowPolicy(recipe("tiny", "eval: " + eval), {{"size_multiple", 8}})
        .window_for(image_sample(shape));
  };
  EXPECT_THAT(window("{whole_limit: 1000}", {10, 10, 10}), IsEmpty());
  EXPECT_THAT(window("{whole_limit: 1000}", {3, 10, 200}), ElementsAre(8, 16, 128));
  EXPECT_THAT(window("{whole_limit: 1000}", {10, 2000}), ElementsAre(16, 1024));
  EXPECT_THAT(window("{window: 16}", {4, 4}), ElementsAre(16, 16));
  EXPECT_THAT(refusal([&] { window("{window: 20}", {4, 4}); }), HasSubstr("20 is none; use 24"));
  EXPECT_THAT(refusal([&] { window("{window: [8, 8, 8]}", {4, 4}); }), HasSubstr("has 2 axes"));
}

}  // namespace
}  // namespace toolkit::test
