#include <climits>

#include <opencv2/imgcodecs.hpp>

#include "common/files.hpp"
#include "common/opencv.hpp"
#include "plain_jpeg.hpp"
#include "toolkit/sdk.hpp"

namespace {

using Bytes = std::span<const unsigned char>;

/// libjpeg decodes a file that was cut short without failing, and fills the rest with grey.
bool is_truncated_jpeg(Bytes bytes) {
  if (bytes.size() < 2 || bytes[0] != 0xFF || bytes[1] != 0xD8) return false;
  for (size_t at = 2; at + 1 < bytes.size(); ++at) {
    if (bytes[at] != 0xFF) continue;
    const unsigned char marker = bytes[at + 1];
    if (marker == 0xD9) return false;
    // A segment is passed over whole, since it may hold a thumbnail with an end marker of its own.
    const bool has_length = marker >= 0xC0 && marker != 0xFF && (marker < 0xD0 || marker > 0xD8);
    if (has_length && at + 3 < bytes.size()) at += 1 + (bytes[at + 2] << 8 | bytes[at + 3]);
  }
  return true;
}

/// Deeper values are scaled down, unless they fit as they are, as those of a 16-bit mask do. Floats
/// up to 1 are scaled up.
cv::Mat to_eight_bits(cv::Mat pixels, tk::Record& record) {
  if (pixels.depth() == CV_8U) return pixels;
  const double peak = cv::norm(pixels, cv::NORM_INF);
  const bool is_float = pixels.depth() == CV_32F || pixels.depth() == CV_64F;
  const double gain = peak > 255 ? 1 / 257.0 : is_float && peak <= 1 ? 255 : 1;
  if (gain != 1 && peak > 0) record.set_text("rescaled", "true");
  pixels.convertTo(pixels, CV_8U, gain);
  return pixels;
}

cv::Mat decode(const std::string& path, Bytes bytes) {
  if (is_truncated_jpeg(bytes)) throw tk::BadInput(path, ": the JPEG file is cut short");
  cv::Mat bgr;
  if (!bytes.empty() && bytes.size() <= INT_MAX) {
    try {
      bgr = cv::imdecode(cv::_InputArray(bytes.data(), static_cast<int>(bytes.size())),
                         cv::IMREAD_COLOR | cv::IMREAD_ANYDEPTH);
    } catch (const cv::Exception& error) {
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
    if (!image) image = common::from_bgr(to_eight_bits(decode(source.path, bytes), record));
    record.set("image", image, TK_ROLE_IMAGE, TK_BATCH_STACK);
    emit(record);
  }
};

}  // namespace

TK_PLUGIN(tk::reader<ImageReader>("image_reader"))
