#include <climits>

#include <opencv2/imgcodecs.hpp>

#include "bands.hpp"
#include "common/files/files.hpp"
#include "common/images/opencv.hpp"
#include "jpeg.hpp"
#include "orientation.hpp"
#include "tiff_file.hpp"
#include "tiff_image.hpp"
#include "toolkit/sdk.hpp"

namespace {

using Bytes = std::span<const unsigned char>;

cv::Mat decode(const std::string& path, Bytes bytes) {
  require_sound_jpeg(path, bytes);
  cv::Mat bgr;
  if (!bytes.empty() && bytes.size() <= INT_MAX) {
    try {
      bgr = cv::imdecode(cv::_InputArray(bytes.data(), static_cast<int>(bytes.size())),
                         cv::IMREAD_COLOR | cv::IMREAD_ANYDEPTH);
    } catch (const cv::Exception& error) {
      if (error.err.find("CV_IO_MAX_IMAGE") != std::string::npos)
        throw tk::BadInput(path, kImageTooLarge);
      throw tk::BadInput(path, ": the image cannot be decoded (", error.err, ")");
    }
  }
  if (bgr.empty()) throw tk::BadInput(path, ": it is not an image, or it is damaged");
  turn_upright(webp_orientation(bytes), bgr);
  return bgr;
}

tk::Tensor from_any_bgr(const cv::Mat& bgr) {
  if (bgr.type() == CV_8UC3) return common::from_bgr(bgr);
  Bands bands;
  cv::split(bgr, bands);
  std::ranges::reverse(bands);
  return to_image(bands);
}

/// The source's bytes, which `file` holds if they had to be read.
Bytes bytes_of(const tk::Source& source, std::string& file) {
  if (source.bytes.data() != nullptr) return source.bytes;
  file = common::read_bytes(source.path);
  return {reinterpret_cast<const unsigned char*>(file.data()), file.size()};
}

class ImageReader {
 public:
  ImageReader() { common::disable_opencv_threads(); }

  void read(const tk::Source& source, const tk::Sink& emit) const {
    std::string file;
    const Bytes bytes = bytes_of(source, file);
    if (TiffFile::begins(bytes)) {
      emit(read_tiff_image(source.path, bytes));
      return;
    }
    tk::Record record;
    tk::Tensor image = decode_plain_jpeg(bytes);
    if (!image) image = from_any_bgr(decode(source.path, bytes));
    record.set("image", image, TK_ROLE_IMAGE, TK_BATCH_STACK);
    emit(record);
  }

  void measure(const tk::Source& source, tk_region& whole) const {
    if (!common::lowercase(common::fs::path(source.path).extension()).starts_with(".j")) return;
    std::string file;
    whole = measure_plain_jpeg(bytes_of(source, file));
  }

  tk::Tensor read_region(const tk::Source& source, const tk_region& part) const {
    std::string file;
    const Bytes bytes = bytes_of(source, file);
    if (tk::Tensor image = decode_plain_jpeg(bytes, part)) return image;
    return from_any_bgr(decode(source.path, bytes))
        .slice(1, part.y, part.y + part.height)
        .slice(2, part.x, part.x + part.width);
  }
};

}  // namespace

TK_PLUGIN(tk::reader<ImageReader>("image_reader"))
