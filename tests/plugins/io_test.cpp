#include "host/infer/outputs.hpp"
#include "support/host_test.hpp"

namespace toolkit::test {
namespace {

class Io : public HostTest {
 protected:
  at::Tensor read(const std::string& path) {
    return field(session.read({sizeof(tk_source), path.c_str(), nullptr, 0}), "image");
  }
  static double mean_difference(const at::Tensor& a, const at::Tensor& b) {
    return a.to(at::kFloat).sub(b).abs().mean().item<double>();
  }

  /// Writes one detection of a dog for sources of these names.
  void write(const std::string& writer, const Strings& names, double score = 0.75) {
    Outputs outputs(session, {{{"use", writer}}},
                    yaml("{classes: [cat, dog], category_ids: [17, 18]}"), scratch / "out");
    Record prediction = boxes_sample(1, 1, {20, 30, 70.5, 60}, {1});
    prediction.set({"scores", tensor({score}, {1})});
    for (const std::string& name : names) {
      source.texts["name"] = name;
      source.texts["stem"] = fs::path(name).replace_extension();
      outputs.write(source, prediction);
    }
    outputs.finish();
  }

  Record source = boxes_sample(100, 80, {}, {});
};

TEST_F(Io, ImagesAreReadAsRgbPlanesFromFilesAndFromBytes) {
  const std::string path = scratch.write_image("a.PPM");
  EXPECT_TRUE(read(path).equal(field(source, "image")));
  const std::string bytes = read_bytes(path);
  const Record record =
      session.read({sizeof(tk_source), "elsewhere.png", bytes.data(), bytes.size()});
  EXPECT_TRUE(field(record, "image").equal(field(source, "image")));
}

TEST_F(Io, UnreadableImagesAreRefusedByName) {
  write("box_overlays", {"a.jpg"});
  const std::string jpeg = read_bytes(scratch / "out/overlays/a.jpg");
  EXPECT_THAT(refusal([&] { read(scratch.write("half.jpg", jpeg.substr(0, jpeg.size() / 2))); }),
              HasSubstr("half.jpg: the JPEG file is cut short"));
  EXPECT_NO_THROW(read(scratch.write("trailer.jpg", jpeg + "more")));
  EXPECT_THAT(refusal([&] { read(scratch.write("empty.png", "")); }),
              HasSubstr("empty.png: it is not an image"));
  EXPECT_THAT(refusal([&] { read(scratch / "absent.png"); }),
              HasSubstr("absent.png: cannot read it"));
  EXPECT_THAT(refusal([&] { read(scratch.write("a.gif", "")); }),
              HasSubstr("no reader takes this kind of file"));
}

TEST_F(Io, AJpegHasTheSamePixelsWithAndWithoutExifData) {
  write("box_overlays", {"a.jpg"});
  const std::string jpeg = read_bytes(scratch / "out/overlays/a.jpg");
  const std::string exif(
      "\xFF\xE1\0\x16"
      "Exif\0\0II*\0\x08\0\0\0\0\0\0\0\0\0",
      24);
  const at::Tensor plain = read(scratch / "out/overlays/a.jpg");
  EXPECT_TRUE(plain.equal(read(scratch.write("exif.jpg", std::string(jpeg).insert(2, exif)))));
  EXPECT_FALSE(plain[0].equal(plain[2]));
}

TEST_F(Io, AJpegMayBePaddedBeforeAMarker) {
  write("box_overlays", {"a.jpg"});
  std::string jpeg = read_bytes(scratch / "out/overlays/a.jpg");
  jpeg.insert(jpeg.size() - 2, "\xFF");  // The standard allows such padding before a marker.
  EXPECT_TRUE(read(scratch.write("padded.jpg", jpeg)).equal(read(scratch / "out/overlays/a.jpg")));
}

TEST_F(Io, RealPhotosComeUprightAndInTheirColours) {
  SKIP_WITHOUT_REAL_DATA();
  const at::Tensor upright = read(real_data("formats/jpeg_exif/Landscape_1.jpg"));
  for (int orientation = 2; orientation <= 8; ++orientation) {
    EXPECT_LT(mean_difference(
                  read(real_data(fmt::format("formats/jpeg_exif/Landscape_{}.jpg", orientation))),
                  upright),
              4);
  }
  for (const std::string name : {"jpg-cmyk-1", "jpg-gray", "jpg-progressive"}) {
    const std::string stem = real_data("formats/jpeg/" + name);
    EXPECT_LT(mean_difference(read(stem + ".jpg"), read(stem + ".png")), 1.5) << name;
  }
}

TEST_F(Io, ResultsHaveCocosFieldsAndTheDatasetsCategoryIds) {
  write("coco_results", {"0042.jpg", "say \"é\".png", "42.jpg"});
  const Json results = Json::parse(read_text(scratch / "out/predictions.json"));
  EXPECT_EQ(results[0], yaml("{image_id: 42, file_name: 0042.jpg, category_id: 18, category_name: "
                             "dog, bbox: [20, 30, 50.5, 30], score: 0.75}"));
  EXPECT_EQ(results[2]["image_id"], "42");
  EXPECT_EQ(results[1]["image_id"], "say \"é\"");
}

TEST_F(Io, AnOverlayMarksTheBoxsEdgeAndLeavesTheRest) {
  write("box_overlays", {"sure.jpg"});
  write("box_overlays", {"unsure.jpg"}, 0.1);
  const auto change = [&](const std::string& name, int64_t x) {
    const auto column = [&](const at::Tensor& image) {
      return image.select(2, x).slice(1, 35, 55);
    };
    return mean_difference(column(read(scratch / ("out/overlays/" + name))),
                           column(field(source, "image")));
  };
  EXPECT_GT(change("sure.jpg", 20), 50);
  EXPECT_GT(change("sure.jpg", 70), 50);
  EXPECT_LT(change("sure.jpg", 45), 5);
  EXPECT_LT(change("unsure.jpg", 20), 5);

  // With one true box, a report also shows the best detection, however unsure.
  source.set({"boxes", tensor({45, 30, 60, 60}, {1, 4}), TK_ROLE_BOXES});
  source.set({"labels", tensor({0}, {1}, at::kLong), TK_ROLE_PER_OBJECT});
  write("box_overlays", {"truth.jpg"}, 0.1);
  source.texts["purpose"] = "report";
  write("box_overlays", {"report.jpg"}, 0.1);
  EXPECT_GT(change("truth.jpg", 45), 50);
  EXPECT_LT(change("truth.jpg", 20), 5);
  EXPECT_GT(change("report.jpg", 20), 50);
}

TEST_F(Io, NamesNeitherCollideNorLeadOutOfTheFolder) {
  write("box_overlays", {"a.jpg", "a.png", "../../b.jpg", scratch / "c.jpg"});
  for (const std::string& name : Strings{"a.jpg", "a-2.jpg", "b.jpg", scratch / "c.jpg"}) {
    EXPECT_TRUE(fs::exists(scratch / "out/overlays/" + name)) << name;
  }
  EXPECT_EQ(std::distance(fs::directory_iterator(scratch.path()), {}), 1);
}

}  // namespace
}  // namespace toolkit::test
