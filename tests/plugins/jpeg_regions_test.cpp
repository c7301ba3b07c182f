// Images that are decoded only once the transforms have cropped them.
#include <cstdio>
#include <random>

#include <jpeglib.h>

#include "host/ops/deferred.hpp"
#include "host/ops/deferred_image.hpp"
#include "host/pack/open_dataset.hpp"
#include "host/train/data_loader.hpp"
#include "support/host_test.hpp"

namespace toolkit::test {
namespace {

class JpegRegions : public HostTest {
 protected:
  int between(int least, int most) { return std::uniform_int_distribution(least, most)(random_); }

  /// Red rises across and green downwards, under `noise`. The coding is drawn at random.
  std::string jpeg(int width, int height, int noise, int orientation = 1) {
    jpeg_error_mgr errors{};
    jpeg_compress_struct encoder{};
    encoder.err = jpeg_std_error(&errors);
    jpeg_create_compress(&encoder);
    unsigned char* file = nullptr;
    unsigned long size = 0;
    jpeg_mem_dest(&encoder, &file, &size);
    encoder.image_width = width;
    encoder.image_height = height;
    encoder.input_components = 3;
    encoder.in_color_space = JCS_RGB;
    jpeg_set_defaults(&encoder);
    jpeg_set_quality(&encoder, 95, TRUE);
    encoder.comp_info[0].h_samp_factor = between(1, 2);
    encoder.comp_info[0].v_samp_factor = between(1, 2);
    encoder.restart_interval = between(0, 1) * 3;
    if (between(0, 3) == 0) jpeg_simple_progression(&encoder);
    jpeg_start_compress(&encoder, TRUE);
    std::vector<unsigned char> row(size_t{3} * width);
    for (int y = 0; y < height; ++y) {
      for (int i = 0; i < 3 * width; ++i)
        row[i] = between(0, noise) + std::array{i / 3 * 255 / width, y * 255 / height, 99}[i % 3];
      unsigned char* pixels = row.data();
      jpeg_write_scanlines(&encoder, &pixels, 1);
    }
    jpeg_finish_compress(&encoder);
    std::string bytes(file, file + size);
    jpeg_destroy_compress(&encoder);
    std::free(file);
    std::string exif(
        "\xFF\xE1\0\x22"
        "Exif\0\0II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0?\0\0\0\0\0\0\0",
        36);
    exif[28] = static_cast<char>(orientation);
    return bytes.insert(2, exif);
  }

  at::Tensor open(const std::string& bytes, bool defers) {
    return field(session.read({sizeof(tk_source), "a.jpg", bytes.data(), bytes.size()}, defers),
                 "image");
  }

  /// The images of an epoch of SSD's, over the photos in "data".
  std::vector<at::Tensor> epoch(const std::string& data, const std::string& more = "") {
    const Recipe settings = with_dataset(
        session,
        recipe("ssd_mobilenet_v2",
               fmt::format(
                   "{{data: {{path: '{}', {}}}, input_size: 32, train: {{batch_size: 1}}, {}}}",
                   scratch / "data", data, more)));
    const auto dataset = open_dataset(session, settings);
    const Subset subset = whole_split(*dataset, "train");
    const Network network(session, settings, dataset->description());
    DataLoader loader(session, settings, *dataset, subset, network);
    loader.start(0);
    std::vector<at::Tensor> images(subset.size());
    for (at::Tensor& image : images) image = field(loader.next().at(0).record, "image");
    return images;
  }

  void write_photos() {
    std::string list;
    for (int i = 0; i < 6; ++i) {
      scratch.write(fmt::format("data/{}.jpg", i), jpeg(640, 480, 0));
      list += fmt::format("{}.jpg 200,150,400,300,1\n", i);
    }
    scratch.write("data/train.txt", list);
    scratch.write("data/classes.txt", "thing\n");
  }

 private:
  std::mt19937 random_{0};
};

TEST_F(JpegRegions, ACropHasJustThePixelsOfTheWholeImage) {
  for (int trial = 0; trial < 400; ++trial) {
    const int width = between(1, 90);
    const int orientation = trial % 8 + 1;
    const std::string bytes = jpeg(width, between(1, 70), 255, orientation);
    at::Tensor whole = open(bytes, /*defers=*/false);
    ASSERT_EQ(whole.size(orientation > 4 ? 1 : 2), width);
    at::Tensor part = open(bytes, /*defers=*/true);
    ASSERT_TRUE(is_deferred_image(part));
    for (const int axis : {1, 2}) {
      const int start = between(0, static_cast<int>(whole.size(axis)) - 1);
      const int end = between(start + 1, static_cast<int>(whole.size(axis)));
      part = slice_deferred(part, axis, start, end);
      whole = whole.slice(axis, start, end);
    }
    ASSERT_TRUE(materialized(part).equal(whole)) << trial;
  }
}

TEST_F(JpegRegions, ADraftIsTheMeanOfItsBlocksAndNoSmallerThanAsked) {
  for (int orientation = 1; orientation <= 8; ++orientation) {
    const std::string bytes = jpeg(256, 192, 0, orientation);
    const at::Tensor whole = open(bytes, /*defers=*/false).slice(1, 16, 144).slice(2, 40, 104);
    const at::Tensor part =
        slice_deferred(slice_deferred(open(bytes, /*defers=*/true), 1, 16, 144), 2, 40, 104);
    for (const auto& [least, side] : {std::pair{8, 8}, {9, 4}, {32, 2}, {33, 1}, {500, 1}}) {
      const at::Tensor draft = decoded_draft(part, least, least);
      const at::Tensor means =
          whole.to(at::kFloat).reshape({3, 128 / side, side, 64 / side, side}).mean({2, 4});
      ASSERT_EQ(draft.sizes(), means.sizes());
      // Of brightness, since a file may have its colours at half the resolution.
      const at::Tensor weights = tensor({0.299, 0.587, 0.114}, {3, 1, 1});
      EXPECT_LT(means.sub(draft).mul(weights).sum(0).abs().max().item<double>(), 1.5)
          << orientation << " " << side;
    }
  }
}

TEST_F(JpegRegions, DamageOutsideTheCropIsNoticed) {
  const std::string bytes = jpeg(90, 200, 255);
  const at::Tensor top =
      slice_deferred(open(bytes.substr(0, bytes.size() - 99), /*defers=*/true), 1, 0, 8);
  EXPECT_THAT(refusal([&] { materialized(top); }), HasSubstr("cut short"));
}

TEST_F(JpegRegions, TrainingGetsTheSameImagesButForDrafts) {
  write_photos();
  const std::vector<at::Tensor> eager = epoch("cache: 100");
  const std::vector<at::Tensor> cropped = epoch("", "transforms: {resize: {draft: false}}");
  const std::vector<at::Tensor> drafts = epoch("");
  for (size_t i = 0; i < eager.size(); ++i) {
    EXPECT_TRUE(cropped[i].equal(eager[i]));
    EXPECT_FALSE(drafts[i].equal(eager[i]));
    EXPECT_LT(drafts[i].sub(eager[i]).abs().mean().item<double>(), 0.05);
  }
}

TEST_F(JpegRegions, ADamagedTrainingImageIsNamedOrSkipped) {
  write_photos();
  const std::string bytes = read_bytes(scratch / "data/3.jpg");
  scratch.write("data/3.jpg", bytes.substr(0, bytes.size() - 99));
  EXPECT_THAT(refusal([&] { epoch(""); }),
              AllOf(HasSubstr("3.jpg: the JPEG file is cut short"), HasSubstr("--skip-bad")));
  EXPECT_EQ(epoch("skip_bad: true").size(), 6);
}

}  // namespace
}  // namespace toolkit::test
