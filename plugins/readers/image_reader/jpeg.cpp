#include "jpeg.hpp"

#include <cstdio>
#include <functional>
#include <string_view>

#include <jpeglib.h>
// After jpeglib.h, whose version decides the numbers of the messages.
#include <jerror.h>

#include "bands.hpp"
#include "common/images/opencv.hpp"
#include "common/images/vectorized.hpp"
#include "orientation.hpp"

namespace {

constexpr int kExifMarker = JPEG_APP0 + 1;
constexpr std::string_view kExif = "Exif";
/// A block of 64 pixels takes a bit at least, so a file that claims more is cut short.
constexpr size_t kMostPixelsAByte = 512;

struct Fault {};

void refuse_warning(int /*code*/, int level) {
  if (level < 0) throw Fault();
}

void judge_message(int code, const std::string& path) {
  if (code == JWRN_JPEG_EOF)
    throw tk::BadInput(path, ": the JPEG file is cut short; copy it again");
  if (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC)
    throw tk::BadInput(path, ": the JPEG file is damaged or cut short; copy it again");
  // Some cameras pad their files, but damage may also end the picture before its data.
  if (code == JWRN_EXTRANEOUS_DATA) {
    tk::report_problem(TK_WARNING, path,
                       "the JPEG file has stray bytes, so see whether it looks damaged");
  }
}

/// Throws Fault at libjpeg's first error, and hands its other messages to `hear`.
class Decoder : public jpeg_decompress_struct {
 public:
  using Listener = std::function<void(int code, int level)>;

  explicit Decoder(Listener hear = refuse_warning)
      : jpeg_decompress_struct{}, hear_(std::move(hear)) {
    err = jpeg_std_error(&errors_);
    errors_.error_exit = [](j_common_ptr) { throw Fault(); };
    errors_.emit_message = [](j_common_ptr common, int level) {
      static_cast<const Decoder*>(common->client_data)->hear_(common->err->msg_code, level);
    };
    client_data = this;
    jpeg_create_decompress(this);
  }
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() { jpeg_destroy_decompress(this); }

 private:
  Listener hear_;
  jpeg_error_mgr errors_{};
};

struct Header {
  int orientation = 1;
  tk_region whole{sizeof(tk_region), 0, 0, 0, 0, 0, 0};
};

Header read_header(Decoder& decoder, std::span<const unsigned char> bytes) {
  jpeg_mem_src(&decoder, bytes.data(), bytes.size());
  jpeg_save_markers(&decoder, kExifMarker, UINT16_MAX);
  jpeg_read_header(&decoder, TRUE);
  if ((decoder.num_components != 1 && decoder.num_components != 3) ||
      size_t{decoder.image_width} * decoder.image_height >
          std::min<size_t>(kMostImagePixels, kMostPixelsAByte * bytes.size()))
    throw Fault();
  Header header;
  for (jpeg_saved_marker_ptr marker = decoder.marker_list; marker != nullptr;
       marker = marker->next) {
    const std::span block(marker->data, marker->data_length);
    if (block.size() < kExif.size() || !std::ranges::equal(block.first(kExif.size()), kExif))
      continue;
    header.orientation = exif_orientation(block);
    break;
  }
  const bool turned = header.orientation > 4;
  header.whole.width = header.whole.least_width =
      turned ? decoder.image_height : decoder.image_width;
  header.whole.height = header.whole.least_height =
      turned ? decoder.image_width : decoder.image_height;
  return header;
}

/// Where a region of the upright image lies among the stored pixels.
tk_region as_stored(tk_region part, const Header& header) {
  const int mirror = (header.orientation - 1) % 4;  // As in turn_upright.
  if (mirror == 1 || mirror == 2) part.x = header.whole.width - part.x - part.width;
  if (mirror >= 2) part.y = header.whole.height - part.y - part.height;
  if (header.orientation <= 4) return part;
  return {part.struct_size,  part.y,          part.x, part.height, part.width,
          part.least_height, part.least_width};
}

TK_VECTORIZED void split_row(const uint8_t* pixels, size_t width, uint8_t* __restrict red,
                             uint8_t* __restrict green, uint8_t* __restrict blue) {
  for (size_t x = 0; x < width; ++x) {
    red[x] = pixels[3 * x];
    green[x] = pixels[3 * x + 1];
    blue[x] = pixels[3 * x + 2];
  }
}

tk::Values<uint8_t> decode_stored(Decoder& decoder, const tk_region& part) {
  int64_t reduction = DCTSIZE;
  while (reduction > 1 &&
         (part.width / reduction < part.least_width || part.height / reduction < part.least_height))
    reduction /= 2;
  decoder.out_color_space = JCS_RGB;
  decoder.scale_denom = reduction;
  jpeg_start_decompress(&decoder);
  const auto scaled = [&](int64_t pixels) {
    return static_cast<JDIMENSION>((pixels + reduction / 2) / reduction);
  };
  const JDIMENSION left = scaled(part.x);
  const size_t width = scaled(part.x + part.width) - left;
  const size_t height = scaled(part.y + part.height) - scaled(part.y);

  // Colours are interpolated, so pixels are the same as ever only with their neighbours.
  constexpr JDIMENSION kMargin = 4;
  JDIMENSION first = left - std::min(left, kMargin);
  JDIMENSION columns = std::min<JDIMENSION>(left + width + kMargin, decoder.output_width) - first;
  jpeg_crop_scanline(&decoder, &first, &columns);
  const auto skip_to = [&](JDIMENSION row) {
    if (row > decoder.output_scanline) jpeg_skip_scanlines(&decoder, row - decoder.output_scanline);
  };
  skip_to(scaled(part.y));

  auto image =
      tk::Tensor::create<uint8_t>({3, static_cast<int64_t>(height), static_cast<int64_t>(width)});
  const size_t plane = width * height;
  // To an aligned row libjpeg writes past the caches, and reading it back then takes as long as
  // the inverse DCT.
  std::vector<uint8_t> row(1 + size_t{3} * columns);
  uint8_t* pixels = row.data() + 1;
  for (uint8_t* red = image.data(); red < image.data() + plane; red += width) {
    jpeg_read_scanlines(&decoder, &pixels, 1);
    split_row(pixels + size_t{3} * (left - first), width, red, red + plane, red + 2 * plane);
  }
  // Damage may show only at the end of the data, which is read only if the last row is.
  skip_to(decoder.output_height - 1);
  if (decoder.output_scanline < decoder.output_height) jpeg_read_scanlines(&decoder, &pixels, 1);
  jpeg_finish_decompress(&decoder);
  return image;
}

}  // namespace

void require_sound_jpeg(const std::string& path, std::span<const unsigned char> bytes) try {
  if (bytes.size() < 2 || bytes[0] != 0xFF || bytes[1] != 0xD8) return;
  Decoder decoder([&](int code, int /*level*/) { judge_message(code, path); });
  jpeg_mem_src(&decoder, bytes.data(), bytes.size());
  jpeg_read_header(&decoder, TRUE);
  if (size_t{decoder.image_width} * decoder.image_height > kMostImagePixels)
    throw tk::BadInput(path, kImageTooLarge);
  // One pixel a block: all the codes are read, and little else is done.
  decoder.scale_num = 1;
  decoder.scale_denom = DCTSIZE;
  jpeg_start_decompress(&decoder);
  std::vector<JSAMPLE> row(size_t{decoder.output_width} * decoder.output_components);
  for (JSAMPLE* pixels = row.data(); decoder.output_scanline < decoder.output_height;)
    jpeg_read_scanlines(&decoder, &pixels, 1);
  jpeg_finish_decompress(&decoder);
} catch (const Fault&) {
  return;  // libjpeg gave up, and OpenCV will too.
}

tk_region measure_plain_jpeg(std::span<const unsigned char> bytes) try {
  Decoder decoder;
  return read_header(decoder, bytes).whole;
} catch (const Fault&) {
  return Header().whole;
}

tk::Tensor decode_plain_jpeg(std::span<const unsigned char> bytes,
                             const std::optional<tk_region>& region) try {
  Decoder decoder;
  const Header header = read_header(decoder, bytes);
  const tk_region part = region.value_or(header.whole);
  // The file may have been replaced since it was measured.
  if (part.x + part.width > header.whole.width || part.y + part.height > header.whole.height)
    return {};
  const auto stored = decode_stored(decoder, as_stored(part, header));
  if (header.orientation == 1) return stored.tensor();
  // Each plane goes back into its own memory, so that the image is not held twice.
  for (const cv::Mat& plane : common::planes(stored)) {
    cv::Mat upright = plane;
    turn_upright(header.orientation, upright);
    upright.copyTo(cv::Mat(upright.size(), CV_8U, plane.data));
  }
  const tk::Tensor& image = stored.tensor();
  return header.orientation > 4 ? image.reshape({3, image.size(2), image.size(1)}) : image;
} catch (const Fault&) {
  return {};
}
