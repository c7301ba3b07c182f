#include <climits>
#include <fstream>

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

/// Throws unless `call`, which has OpenCV decode the image, gives one.
template <class Call>
cv::Mat require_decoded(const std::string& path, const Call& call) try {
  cv::Mat bgr = call(cv::IMREAD_COLOR | cv::IMREAD_ANYDEPTH);
  if (bgr.empty()) throw tk::BadInput(path, ": it is not an image, or it is damaged");
  return bgr;
} catch (const cv::Exception& error) {
  if (error.err.find("CV_IO_MAX_IMAGE") != std::string::npos)
    throw tk::BadInput(path, kImageTooLarge);
  throw tk::BadInput(path, ": the image cannot be decoded (", error.err, ")");
}

cv::Mat decode(const std::string& path, Bytes bytes) {
  require_sound_jpeg(path, bytes);
  cv::Mat bgr = require_decoded(path, [&](int flags) {
    if (bytes.empty() || bytes.size() > INT_MAX) return cv::Mat();
    return cv::imdecode(cv::_InputArray(bytes.data(), static_cast<int>(bytes.size())), flags);
  });
  turn_upright(webp_orientation(bytes), bgr);
  return bgr;
}

/// Uses it up.
tk::Tensor from_any_bgr(const cv::Mat& bgr) {
  if (bgr.type() == CV_8UC3 && 3 * bgr.total() < kLargeBytes) return common::from_bgr(bgr);
  Bands bands = split_bands(bgr, bgr.channels());
  std::ranges::reverse(bands);
  return to_image(bands);
}

tk::Record record_of(const tk::Tensor& image) {
  tk::Record record;
  record.set("image", image, TK_ROLE_IMAGE, TK_BATCH_STACK);
  return record;
}

/// A file that may be as large as its pixels is decoded as it is read. Nothing for any other.
std::optional<tk::Record> read_if_large(const std::string& path) {
  std::string start(4, '\0');
  if (std::error_code unknown; common::fs::file_size(path, unknown) < kLargeBytes || unknown ||
                               !std::ifstream(path).read(start.data(), std::ssize(start))) {
    return std::nullopt;
  }
  if (TiffFile::begins({reinterpret_cast<const unsigned char*>(start.data()), start.size()}))
    return read_tiff_image(TiffFile(path));
  if (start.starts_with("BM") && common::fs::file_size(path) >= size_t{1} << 30)
    throw tk::BadInput(path, ": a BMP file must be under 1 GiB; save it as TIFF or PNG");
  if (!std::ranges::any_of(std::array{"\x89PNG", "BM", "P5", "P6"},
                           [&](const char* mark) { return start.starts_with(mark); })) {
    return std::nullopt;
  }
  return record_of(
      from_any_bgr(require_decoded(path, [&](int flags) { return cv::imread(path, flags); })));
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
    if (const auto large =
            source.bytes.data() == nullptr ? read_if_large(source.path) : std::nullopt) {
      emit(*large);
      return;
    }
    std::string file;
    const Bytes bytes = bytes_of(source, file);
    if (TiffFile::begins(bytes)) {
      emit(read_tiff_image(TiffFile(source.path, bytes)));
      return;
    }
    const tk::Tensor image = decode_plain_jpeg(bytes);
    emit(record_of(image ? image : from_any_bgr(decode(source.path, bytes))));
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
