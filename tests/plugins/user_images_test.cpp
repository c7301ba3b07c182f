// Pictures as people have them: damaged, turned, deep, or in unusual colours.
#include "host/infer/outputs.hpp"
#include "support/dataset_test.hpp"

namespace toolkit::test {
namespace {

class UserImages : public Datasets {
 protected:
  at::Tensor read(const std::string& path) {
    return field(session.read({sizeof(tk_source), path.c_str(), nullptr, 0}), "image");
  }
  /// Draws an image of 100x80 below out/overlays.
  void draw(const std::map<std::string, std::string>& texts) {
    Outputs outputs(session, {{{"use", "box_overlays"}}}, yaml("classes: [cat]"),
                    scratch / "a/out");
    Record sample = boxes_sample(100, 80, {20, 30, 70, 60}, {0});
    for (const auto& [key, text] : texts) sample.texts[key] = text;
    outputs.write(sample, sample);
    outputs.finish();
  }
};

TEST_F(UserImages, ADamagedJpegIsRefusedWhetherOrNotItIsTurnedByExif) {
  draw({{"name", "a.jpg"}});
  const std::string plain = read_bytes(scratch / "a/out/overlays/a.jpg");
  const std::string orientation_6(
      "\xFF\xE1\0\x22"
      "Exif\0\0II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0",
      36);
  const std::string turned = std::string(plain).insert(2, orientation_6);
  const at::Tensor stored = read(scratch / "a/out/overlays/a.jpg");
  EXPECT_TRUE(read(scratch.write("turned.jpg", turned)).equal(stored.transpose(1, 2).flip({2})));
  EXPECT_THAT(problems(), IsEmpty());
  for (const std::string& jpeg : {plain, turned}) {
    const std::string start = jpeg.substr(0, jpeg.size() - 400);
    for (const std::string& end : Strings{"", "\xFF\xD9", std::string(400, '\0')}) {
      EXPECT_THAT(refusal([&] { read(scratch.write("cut.jpg", start + end)); }),
                  AllOf(HasSubstr("cut.jpg: "), HasSubstr("cut short")));
    }
  }
  const std::string padded = std::string(plain).insert(plain.size() - 2, 40, '\0');
  EXPECT_TRUE(read(scratch.write("padded.jpg", padded)).equal(stored));
  EXPECT_THAT(problems(),
              ElementsAre(HasSubstr("warning padded.jpg: the JPEG file has stray bytes")));
}

TEST_F(UserImages, SixteenBitsAreKept) {
  EXPECT_THAT(numbers(read(scratch.write("a.pgm", "P2\n3 1\n65535\n0 2001 65535\n"))[0]),
              Near({0, 2001, 65535}));
  EXPECT_THAT(problems(), IsEmpty());
}

TEST_F(UserImages, AVideosNameDoesNotLeadOutOfTheFolder) {
  draw({{"video", "../../clip"}, {"stem", "../../clip/000000"}});
  EXPECT_TRUE(fs::exists(scratch / "a/out/overlays/clip.mp4"));
  EXPECT_FALSE(fs::exists(scratch / "a/clip.mp4"));
}

TEST_F(UserImages, EveryKindOfPngHasTheColoursThatPngSuiteLists) {
  SKIP_WITHOUT_REAL_DATA();
  int count = 0;
  for (fs::path file : fs::directory_iterator(real_data("formats/png"))) {
    if (file.extension() != ".png") continue;
    const Numbers ours = numbers(read(file).permute({1, 2, 0}));
    const Numbers rgba = Json::parse(read_text(file.replace_extension(".json")));
    Numbers rgb;
    for (size_t i = 0; i < rgba.size(); ++i) {
      if (i % 4 != 3) rgb.push_back(rgba[i]);
    }
    EXPECT_TRUE(ours == rgb) << file;
    ++count;
  }
  EXPECT_EQ(count, 17);
}

TEST_F(UserImages, TiffAndCmykFilesHaveTheirValues) {
  SKIP_WITHOUT_REAL_DATA();
  const auto real = [&](const std::string& name) { return read(real_data("formats/" + name)); };
  for (const char* name : {"tiff/hopper.tif", "tiff/hopper_lzw.tif"})
    EXPECT_TRUE(real(name).equal(real("tiff/hopper.png"))) << name;
  for (const std::string stem : {"jpeg/jpg-cmyk-1", "jpeg/jpg-cmyk-2"})
    EXPECT_THAT(numbers(real(stem + ".jpg")), Near(numbers(real(stem + ".png")), 2)) << stem;
  EXPECT_THAT(numbers(real("jpeg/pil_sample_cmyk.jpg").select(1, 0).select(1, 0)),
              Near({255, 13, 25}, 2));
  EXPECT_THAT(problems(), IsEmpty());
  const at::Tensor deep = real("tiff/16bit.cropped.tif");
  EXPECT_EQ(numbers(deep)[0], 480);
  EXPECT_EQ(numbers(deep), numbers(real("tiff/16bit.MM.cropped.tif")));
  EXPECT_THAT(problems(), IsEmpty());
}

}  // namespace
}  // namespace toolkit::test
