#include <climits>

#include <opencv2/imgcodecs.hpp>

#include "common/files.hpp"
#include "common/opencv.hpp"
#include "jpeg_check.hpp"
#include "plain_jpeg.hpp"
#include "toolkit/sdk.hpp"

namespace {

using Bytes = std::span<const unsigned char>;

/// Scaled down, a deep image that stays below this is nearly black.
constexpr double kDimPeak = 1 << 13;

/// Deeper values are scaled down, unless they fit as they are, as those of a 16-bit mask do. Floats
/// up to 1 are scaled up.
cv::Mat to_eight_bits(cv::Mat pixels, const std::string& path, tk::Record& record) {
  if (pixels.depth() == CV_8U) return pixels;
  const double peak = cv::norm(pixels, cv::NORM_INF);
  const bool is_float = pixels.depth() == CV_32F || pixels.depth() == CV_64F;
  const double gain = peak > 255 ? 1 / 257.0 : is_float && peak <= 1 ? 255 : 1;
  if (gain != 1 && peak > 0) record.set_text("rescaled", "true");
  if (gain < 1 && peak < kDimPeak) {
    tk::report_problem(
        TK_WARNING, path,
        tk::concat("its values reach only ", peak,
                   " of 65535, so it is read as nearly black; scale it to 8 or 16 bits"));
  }
  pixels.convertTo(pixels, CV_8U, gain);
  return pixels;
}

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
  return bgr;
}

class ImageReader {
 public:
  ImageReader() { common::disable_opencv_threads(); }

  void read(const tk::Source& source, const tk::Sink& emit) const {
    std::string file;
    Bytes bytes = source.bytes;
    if (bytes.data() == nullptr) {
      file = common::read_bytes(source.path);
      bytes = {reinterpret_cast<const unsigned char*>(file.data()), file.size()};
    }
    tk::Record record;
    tk::Tensor image = decode_plain_jpeg(bytes);
    if (!image)
      image = common::from_bgr(to_eight_bits(decode(source.path, bytes), source.path, record));
    record.set("image", image, TK_ROLE_IMAGE, TK_BATCH_STACK);
    emit(record);
  }
};

}  // namespace

TK_PLUGIN(tk::reader<ImageReader>("image_reader"))
