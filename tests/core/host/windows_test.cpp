#include "host/infer/windows.hpp"

#include <ATen/ops/cat.h>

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
