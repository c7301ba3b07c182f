#include "bands.hpp"

#include <array>

#include <sys/mman.h>
#include <unistd.h>

#include "common/images/opencv.hpp"

namespace {

/// Gives the system the pages that lie wholly within these rows, which are then zeros.
void discard_rows(const cv::Mat& pixels, const cv::Range& rows) {
  if (!pixels.isContinuous()) return;
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  void* start = const_cast<uchar*>(pixels.ptr(rows.start));
  size_t bytes = rows.size() * pixels.step[0];
  if (std::align(page, page, start, bytes) != nullptr)
    madvise(start, bytes / page * page, MADV_DONTNEED);
}

/// Has `copy` take all rows of the sources, and in large ones discards those that it has taken.
template <class Copy>
void use_up(const Bands& sources, const Copy& copy) {
  const int height = sources[0].rows;
  const auto step = static_cast<int>(std::max<size_t>(kLargeBytes / sources[0].step[0], 1));
  for (int top = 0; top < height; top += step) {
    const cv::Range rows(top, std::min(top + step, height));
    copy(rows);
    if (step >= height) return;
    for (const cv::Mat& source : sources) discard_rows(source, rows);
  }
}

template <class T>
tk::Tensor stack_as(const Bands& bands) {
  const auto image = tk::Tensor::create<T>({std::ssize(bands), bands[0].rows, bands[0].cols});
  const std::vector<cv::Mat> channels = common::planes(image);
  use_up(bands, [&](const cv::Range& rows) {
    for (size_t i = 0; i < bands.size(); ++i)
      bands[i].rowRange(rows).convertTo(channels[i].rowRange(rows), channels[i].type());
  });
  return image.tensor();
}

}  // namespace

Bands split_bands(const cv::Mat& pixels, int count) {
  Bands bands(count);
  for (cv::Mat& band : bands) band.create(pixels.size(), pixels.depth());
  use_up({pixels}, [&](const cv::Range& rows) {
    for (int i = 0; i < count; ++i)
      cv::extractChannel(pixels.rowRange(rows), bands[i].rowRange(rows), i);
  });
  return bands;
}

tk::Tensor stack_bands(const Bands& bands) {
  const auto all_are = [&](int depth) {
    return std::ranges::count(bands, depth, &cv::Mat::depth) == std::ssize(bands);
  };
  if (all_are(CV_8U)) return stack_as<uint8_t>(bands);
  if (all_are(CV_16U)) return stack_as<uint16_t>(bands);
  return all_are(CV_16S) ? stack_as<int16_t>(bands) : stack_as<float>(bands);
}

tk::Tensor to_image(const Bands& bands) {
  return stack_bands(bands.size() == 1 ? Bands(3, bands[0]) : bands);
}

void turn_upright(int orientation, cv::Mat& pixels) {
  if (orientation < 2 || orientation > 8) return;
  if (orientation > 4) pixels = pixels.t();
  // Of each four, the second is mirrored across, the third both ways, and the fourth downwards.
  constexpr std::array kFlipCodes{1, -1, 0};
  if (const int mirror = (orientation - 1) % 4; mirror > 0)
    cv::flip(pixels, pixels, kFlipCodes[mirror - 1]);
}
