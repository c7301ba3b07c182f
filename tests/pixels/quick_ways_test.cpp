// Our quick ways with pixels must give just what the libraries that they stand in for give.
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <random>
#include <vector>

#include <gtest/gtest.h>
#include <jpeglib.h>
#include <opencv2/imgproc.hpp>

#include "readers/image_reader/quick_huffman.hpp"
#include "transforms/resize/bilinear.hpp"

namespace {

using Bytes = std::vector<unsigned char>;

class QuickWays : public ::testing::Test {
 protected:
  int between(int least, int most) { return std::uniform_int_distribution(least, most)(random_); }

  /// From flat to pure noise, at any quality and subsampling.
  Bytes random_jpeg(void (*change)(jpeg_compress_struct&) = nullptr) {
    jpeg_error_mgr errors{};
    jpeg_compress_struct encoder{};
    encoder.err = jpeg_std_error(&errors);
    jpeg_create_compress(&encoder);
    unsigned char* file = nullptr;
    unsigned long size = 0;
    jpeg_mem_dest(&encoder, &file, &size);
    encoder.image_width = between(1, 70);
    encoder.image_height = between(1, 50);
    encoder.input_components = between(0, 3) == 0 ? 1 : 3;
    encoder.in_color_space = encoder.input_components == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&encoder);
    jpeg_set_quality(&encoder, std::min(between(1, 130), 100), TRUE);
    encoder.optimize_coding = between(0, 1);
    encoder.comp_info[0].h_samp_factor = between(1, 4);
    encoder.comp_info[0].v_samp_factor = between(1, 2);
    if (change != nullptr) change(encoder);
    if (encoder.arith_code != FALSE) encoder.optimize_coding = FALSE;
    jpeg_start_compress(&encoder, TRUE);
    const int spread = (1 << between(0, 8)) - 1;
    Bytes row(encoder.image_width * encoder.input_components);
    while (encoder.next_scanline < encoder.image_height) {
      for (unsigned char& value : row) value = between(0, spread) + encoder.next_scanline / 8 * 200;
      unsigned char* pixels = row.data();
      jpeg_write_scanlines(&encoder, &pixels, 1);
    }
    jpeg_finish_compress(&encoder);
    Bytes bytes(file, file + size);
    jpeg_destroy_compress(&encoder);
    std::free(file);
    return bytes;
  }

 private:
  std::mt19937 random_{0};
};

struct Fault {};

struct Decoder : jpeg_decompress_struct {
  Decoder() : jpeg_decompress_struct{} {
    err = jpeg_std_error(&errors);
    errors.error_exit = [](j_common_ptr) { throw Fault(); };
    errors.emit_message = [](j_common_ptr, int level) {
      if (level < 0) throw Fault();
    };
    jpeg_create_decompress(this);
  }
  ~Decoder() { jpeg_destroy_decompress(this); }

  jpeg_error_mgr errors{};
};

struct Decoded {
  Bytes pixels;  ///< None if libjpeg complains.
  bool was_quick = false;
};

Decoded decode(const Bytes& file, bool quickly) try {
  Decoder decoder;
  jpeg_mem_src(&decoder, file.data(), file.size());
  jpeg_read_header(&decoder, TRUE);
  jpeg_start_decompress(&decoder);
  std::optional<QuickHuffman> huffman;
  if (quickly) huffman.emplace(decoder);
  const size_t width = decoder.output_width * decoder.output_components;
  Bytes pixels;
  while (decoder.output_scanline < decoder.output_height) {
    pixels.resize(pixels.size() + width);
    unsigned char* row = &pixels[pixels.size() - width];
    jpeg_read_scanlines(&decoder, &row, 1);
  }
  jpeg_finish_decompress(&decoder);
  return {pixels, decoder.client_data != nullptr};
} catch (const Fault&) {
  return {};
}

TEST_F(QuickWays, HuffmanDecodingGivesLibjpegsPixels) {
  for (int i = 0; i < 500; ++i) {
    const Bytes file = random_jpeg();
    const Decoded ours = decode(file, true);
    ASSERT_TRUE(ours.was_quick) << i;
    ASSERT_TRUE(ours.pixels == decode(file, false).pixels) << i;
  }
}

TEST_F(QuickWays, HuffmanDecodingLeavesOtherKindsOfScanToLibjpeg) {
  for (const auto change : {+[](jpeg_compress_struct& it) { jpeg_simple_progression(&it); },
                            +[](jpeg_compress_struct& it) { it.restart_interval = 1; },
                            +[](jpeg_compress_struct& it) { it.arith_code = TRUE; }}) {
    const Bytes file = random_jpeg(change);
    const Decoded ours = decode(file, true);
    EXPECT_FALSE(ours.was_quick);
    EXPECT_FALSE(ours.pixels.empty());
    EXPECT_TRUE(ours.pixels == decode(file, false).pixels);
  }
}

TEST_F(QuickWays, HuffmanDecodingDeclinesADamagedFileOrAgreesWithLibjpegAboutIt) {
  int declined = 0;
  int decoded = 0;
  for (int i = 0; i < 300; ++i) {
    const Bytes sound = random_jpeg();
    for (int j = 0; j < 10; ++j) {
      Bytes file = sound;
      const int place = between(2, static_cast<int>(file.size()) - 1);
      file[place] ^= j % 2 == 0 ? 1 << between(0, 7) : between(1, 255);
      if (j == 0) file.erase(file.begin() + place, file.end());
      if (j == 1) file.insert(file.begin() + place, between(1, 3), 0xFF);
      try {
        const Decoded ours = decode(file, true);
        ASSERT_TRUE(ours.pixels == decode(file, false).pixels) << i << ", " << j;
        decoded += ours.was_quick ? 1 : 0;
      } catch (const QuickHuffman::Declined&) {
        ++declined;
      }
    }
  }
  EXPECT_GT(declined, 300);
  EXPECT_GT(decoded, 300);
}

TEST_F(QuickWays, BilinearResizingGivesOpenCvsPixels) {
  cv::setNumThreads(0);
  for (int i = 0; i < 2000; ++i) {
    const int most = i % 100 == 0 ? 700 : 90;
    cv::Mat from(between(1, most), between(1, most), CV_8U);
    cv::randu(from, 0, 256);
    // OpenCV has ways of its own for the same size and for half of it.
    const cv::Size size = i % 10 == 1   ? from.size()
                          : i % 10 == 2 ? cv::Size((from.cols + 1) / 2, (from.rows + 1) / 2)
                                        : cv::Size(between(1, most), between(1, most));
    cv::Mat ours(size, CV_8U);
    resize_bilinear(from, ours);
    cv::Mat theirs;
    cv::resize(from, theirs, size, 0, 0, cv::INTER_LINEAR);
    ASSERT_EQ(cv::norm(ours, theirs, cv::NORM_INF), 0) << from.size() << " to " << size;
  }
}

}  // namespace
