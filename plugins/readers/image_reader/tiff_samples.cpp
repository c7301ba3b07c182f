#include "tiff_samples.hpp"

#include <cstring>
#include <map>

#include "bands.hpp"
#include "toolkit/sdk/error.hpp"

namespace {

/// One sample of each pixel in a decoded row.
struct SampleRun {
  const uint8_t* row;
  size_t first;
  size_t step;
  size_t count;
  size_t bits;
};

template <class Stored, class Kept>
void copy_run(const SampleRun& run, void* to) {
  for (size_t i = 0; i < run.count; ++i) {
    Stored value;
    std::memcpy(&value, run.row + (run.first + i * run.step) * sizeof(Stored), sizeof(Stored));
    static_cast<Kept*>(to)[i] = static_cast<Kept>(value);  // NOLINT(bugprone-signed-char-misuse)
  }
}

/// For samples that do not fill their bytes. The highest bit comes first.
template <class Kept>
void unpack_run(const SampleRun& run, void* to) {
  for (size_t i = 0; i < run.count; ++i) {
    const size_t start = (run.first + i * run.step) * run.bits;
    const size_t end = start + run.bits;
    uint32_t window = 0;
    for (size_t byte = start / 8; 8 * byte < end; ++byte) window = window << 8 | run.row[byte];
    static_cast<Kept*>(to)[i] = static_cast<Kept>(window >> (-end % 8) & ((1U << run.bits) - 1));
  }
}

struct SampleType {
  int depth;
  void (*copy)(const SampleRun&, void*);
};

SampleType sample_type(const TiffFile& file, int bits) {
  const auto format = file.tag<uint16_t>(TIFFTAG_SAMPLEFORMAT);
  if (format == SAMPLEFORMAT_UINT || format == SAMPLEFORMAT_VOID) {
    if (bits < 8) return {CV_8U, unpack_run<uint8_t>};
    if (bits == 8) return {CV_8U, copy_run<uint8_t, uint8_t>};
    if (bits < 16) return {CV_16U, unpack_run<uint16_t>};
    if (bits == 16) return {CV_16U, copy_run<uint16_t, uint16_t>};
    if (bits == 32) return {CV_32F, copy_run<uint32_t, float>};
    if (bits == 64) return {CV_32F, copy_run<uint64_t, float>};
  }
  static const std::map<std::pair<int, int>, SampleType> others{
      {{SAMPLEFORMAT_INT, 8}, {CV_16S, copy_run<int8_t, int16_t>}},
      {{SAMPLEFORMAT_INT, 16}, {CV_16S, copy_run<int16_t, int16_t>}},
      {{SAMPLEFORMAT_INT, 32}, {CV_32F, copy_run<int32_t, float>}},
      {{SAMPLEFORMAT_INT, 64}, {CV_32F, copy_run<int64_t, float>}},
      {{SAMPLEFORMAT_IEEEFP, 16}, {CV_16F, copy_run<uint16_t, uint16_t>}},
      {{SAMPLEFORMAT_IEEEFP, 32}, {CV_32F, copy_run<float, float>}},
      {{SAMPLEFORMAT_IEEEFP, 64}, {CV_32F, copy_run<double, float>}}};
  if (others.contains({format, bits})) return others.at({format, bits});
  throw tk::BadInput(file.path(), ": its samples, of ", bits, " bits in TIFF's format ", format,
                     ", are not read; save them as integers or floats of 8, 16 or 32 bits");
}

/// A page's strips or tiles, decoded one at a time and in order; or the rows of large strips.
class Blocks {
 public:
  Blocks(const TiffFile& file, cv::Size page)
      : file_(file),
        tiled_(TIFFIsTiled(file.get()) != 0),
        row_bytes_(tiled_ ? TIFFTileRowSize(file.get()) : TIFFScanlineSize(file.get())),
        bytes_(tiled_ ? TIFFTileSize(file.get()) : TIFFStripSize(file.get())),
        by_rows_(!tiled_ && std::cmp_greater(bytes_, kLargeBytes)),
        size_(page) {
    if (tiled_) {
      size_.width = static_cast<int>(file.tag<uint32_t>(TIFFTAG_TILEWIDTH));
      size_.height = static_cast<int>(file.tag<uint32_t>(TIFFTAG_TILELENGTH));
    } else if (by_rows_) {
      size_.height = 1;
      bytes_ = row_bytes_;
    } else {
      size_.height = static_cast<int>(
          std::min<int64_t>(file.tag<uint32_t>(TIFFTAG_ROWSPERSTRIP), page.height));
    }
    file.require(!size_.empty() && row_bytes_ > 0 && bytes_ > 0);
    buffer_.allocate(bytes_);
  }

  cv::Size size() const { return size_; }
  const uint8_t* row(int y) const { return buffer_.data() + y * row_bytes_; }

  void decode(const cv::Rect& place, size_t plane) {
    TIFF* tiff = file_.get();
    if (by_rows_) {
      file_.require(TIFFReadScanline(tiff, buffer_.data(), place.y, plane) > 0);
      return;
    }
    const tmsize_t decoded =
        tiled_ ? TIFFReadTile(tiff, buffer_.data(), place.x, place.y, 0, plane)
               : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, place.y, plane), buffer_.data(),
                                      bytes_);
    file_.require(decoded >= place.height * row_bytes_);
  }

 private:
  const TiffFile& file_;
  bool tiled_;
  tmsize_t row_bytes_;
  tmsize_t bytes_;
  bool by_rows_;
  cv::Size size_;
  cv::AutoBuffer<uint8_t> buffer_;
};

}  // namespace

std::vector<cv::Mat> read_tiff_samples(const TiffFile& file, cv::Size size) {
  const auto bits = file.tag<uint16_t>(TIFFTAG_BITSPERSAMPLE);
  const SampleType type = sample_type(file, bits);
  std::vector<cv::Mat> samples(file.tag<uint16_t>(TIFFTAG_SAMPLESPERPIXEL));
  for (cv::Mat& sample : samples) sample.create(size, type.depth);
  const size_t interleaved =
      file.tag<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? 1 : samples.size();

  Blocks blocks(file, size);
  const auto take = [&](const cv::Rect& place, size_t plane) {
    blocks.decode(place, plane);
    for (int y = 0; y < place.height; ++y) {
      for (size_t k = 0; k < interleaved; ++k) {
        type.copy({blocks.row(y), k, interleaved, static_cast<size_t>(place.width), bits},
                  samples[plane + k].ptr(place.y + y, place.x));
      }
    }
  };
  const cv::Size block(std::min(blocks.size().width, size.width),
                       std::min(blocks.size().height, size.height));
  for (size_t plane = 0; plane < samples.size(); plane += interleaved) {
    for (int y = 0; y < size.height; y += block.height) {
      for (int x = 0; x < size.width; x += block.width)
        take(cv::Rect({x, y}, block) & cv::Rect({}, size), plane);
    }
  }
  if (type.depth == CV_16F) {
    for (cv::Mat& sample : samples) sample.convertTo(sample, CV_32F);
  }
  return samples;
}
