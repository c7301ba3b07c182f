#include "plain_jpeg.hpp"

#include <cstdio>
#include <string_view>

#include <jpeglib.h>

#include "common/images/vectorized.hpp"
#include "quick_huffman.hpp"

namespace {

constexpr int kExifMarker = JPEG_APP0 + 1;
constexpr std::string_view kExif = "Exif";
constexpr size_t kMostPixels = size_t{1} << 28;
/// A block of 64 pixels takes a bit at least, so a file that claims more is cut short.
constexpr size_t kMostPixelsAByte = 512;

struct Fault {};

/// Throws Fault at libjpeg's first error or warning.
class Decoder : public jpeg_decompress_struct {
 public:
  Decoder() : jpeg_decompress_struct{} {
    err = jpeg_std_error(&errors_);
    errors_.error_exit = [](j_common_ptr) { throw Fault(); };
    errors_.emit_message = [](j_common_ptr, int level) {
      if (level < 0) throw Fault();
    };
    jpeg_create_decompress(this);
  }
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() { jpeg_destroy_decompress(this); }

 private:
  jpeg_error_mgr errors_{};
};

bool is_plain(const Decoder& header, size_t bytes) {
  for (jpeg_saved_marker_ptr marker = header.marker_list; marker != nullptr;
       marker = marker->next) {
    if (std::ranges::equal(std::span(marker->data, marker->data_length), kExif)) return false;
  }
  return (header.num_components == 1 || header.num_components == 3) &&
         size_t{header.image_width} * header.image_height <=
             std::min(kMostPixels, kMostPixelsAByte * bytes);
}

TK_VECTORIZED void split_row(const uint8_t* pixels, size_t width, uint8_t* __restrict red,
                             uint8_t* __restrict green, uint8_t* __restrict blue) {
  for (size_t x = 0; x < width; ++x) {
    red[x] = pixels[3 * x];
    green[x] = pixels[3 * x + 1];
    blue[x] = pixels[3 * x + 2];
  }
}

}  // namespace

tk::Tensor decode_plain_jpeg(std::span<const unsigned char> bytes) try {
  Decoder decoder;
  jpeg_mem_src(&decoder, bytes.data(), bytes.size());
  jpeg_save_markers(&decoder, kExifMarker, kExif.size());
  jpeg_read_header(&decoder, TRUE);
  if (!is_plain(decoder, bytes.size())) return {};
  decoder.out_color_space = JCS_RGB;
  jpeg_start_decompress(&decoder);
  const QuickHuffman huffman(decoder);

  const size_t width = decoder.output_width;
  const size_t plane = width * decoder.output_height;
  const auto image = tk::Tensor::create<uint8_t>({3, decoder.output_height, decoder.output_width});
  // To an aligned row libjpeg writes past the caches, and reading it back then takes as long as
  // the inverse DCT.
  std::vector<uint8_t> row(1 + 3 * width);
  for (uint8_t* red = image.data(); red < image.data() + plane; red += width) {
    uint8_t* pixels = row.data() + 1;
    jpeg_read_scanlines(&decoder, &pixels, 1);
    split_row(pixels, width, red, red + plane, red + 2 * plane);
  }
  jpeg_finish_decompress(&decoder);
  return image.tensor();
} catch (const Fault&) {
  return {};
} catch (const QuickHuffman::Declined&) {
  return {};
}
