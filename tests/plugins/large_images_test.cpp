// Files of over 16 MiB are decoded as they are read, and their pixels are moved in strips.
#include <ATen/ops/randint.h>

#include "support/dataset_test.hpp"

namespace toolkit::test {
namespace {

class LargeImages : public Datasets {
 protected:
  LargeImages() {
    const at::Tensor interleaved = pixels.permute({1, 2, 0}).contiguous();
    scratch.write("noise.ppm", "P6 2501 2400 255\n" +
                                   std::string(static_cast<const char*>(interleaved.data_ptr()),
                                               pixels.numel()));
  }
  std::string converted(const std::string& options, const std::string& name) const {
    scratch.shell(fmt::format("ffmpeg -nostdin -v error -i noise.ppm {} {}", options, name));
    return name;
  }
  at::Tensor read(const std::string& name) {
    return field(session.read(source_at((scratch / name).c_str())), "image");
  }

  const at::Tensor pixels = at::randint(256, {3, 2400, 2501}, at::kByte);
};

TEST_F(LargeImages, EachFormatGivesEveryPixelAndIsRefusedIfCutShort) {
  for (const std::string& name :
       {converted("", "a.bmp"), converted("-compression_level 0", "a.png"),
        converted("-compression_algo raw", "a.tif"), converted("-pix_fmt rgba", "alpha.tif"),
        std::string("noise.ppm")}) {
    EXPECT_TRUE(read(name).equal(pixels)) << name;
    fs::resize_file(scratch / name, 17'000'000);
    EXPECT_THAT(refusal([&] { read(name); }), HasSubstr(name + ": "));
  }
}

TEST_F(LargeImages, ATiffOfOneCompressedStripIsReadRowByRow) {
  // FFmpeg deflates an image as one strip.
  EXPECT_TRUE(read(converted("-compression_algo deflate", "a.tif")).equal(pixels));
}

TEST_F(LargeImages, AGreyOneFillsAllThreeChannels) {
  const std::string bytes(static_cast<const char*>(pixels.data_ptr()), pixels.numel());
  scratch.write("noise.ppm", "P5 2501 7200 255\n" + bytes);
  EXPECT_TRUE(read(converted("-compression_algo raw", "a.tif"))
                  .equal(pixels.view({1, 7200, 2501}).expand({3, -1, -1})));
}

}  // namespace
}  // namespace toolkit::test
