// Between OpenCV's interleaved pixels and the [channels, height, width] of records.
#pragma once

#include <cstdlib>
#include <vector>

#include <opencv2/core.hpp>

#include "toolkit/sdk/geometry.hpp"
#include "toolkit/sdk/ops.hpp"

namespace common {

/// In a command, the host owns the threads. The setting is the whole process's, so an application
/// that embeds the toolkit keeps its own. Each component that uses OpenCV calls this when it is
/// created.
inline void disable_opencv_threads() {
  if (std::getenv("TOOLKIT_OWNS_PROCESS") != nullptr) cv::setNumThreads(0);
}

/// One matrix for each channel, over the memory of `values`.
template <class T>
std::vector<cv::Mat> planes(const tk::Values<T>& values) {
  using Element = std::remove_const_t<T>;
  const auto height = static_cast<int>(values.tensor().size(1));
  const auto width = static_cast<int>(values.tensor().size(2));
  std::vector<cv::Mat> channels;
  channels.reserve(values.tensor().size(0));
  for (int64_t channel = 0; channel < values.tensor().size(0); ++channel) {
    channels.emplace_back(height, width, cv::DataType<Element>::type,
                          const_cast<Element*>(values.data()) + channel * height * width);
  }
  return channels;
}

/// A tensor of the same type and that size, whose channels `fill(from, to)` makes from those of
/// `dense`: as 8 bits if they are, and otherwise as floats.
template <class Fill>
tk::Tensor map_planes(const tk::Tensor& dense, tk::Size size, const Fill& fill) {
  const auto as = [&]<class T>(T /*element*/) {
    const auto source = dense.values<T>();
    const auto result = tk::Tensor::create<T>({dense.size(0), size.height, size.width});
    const std::vector<cv::Mat> from = planes(source);
    std::vector<cv::Mat> to = planes(result);
    for (size_t i = 0; i < from.size(); ++i) fill(from[i], to[i]);
    return result.tensor();
  };
  return dense.dtype() == TK_UINT8 ? as(uint8_t{}) : tk::to(as(float{}), dense.dtype());
}

/// An 8-bit BGR matrix as an RGB tensor.
inline tk::Tensor from_bgr(const cv::Mat& bgr) {
  const auto rgb = tk::Tensor::create<uint8_t>({3, bgr.rows, bgr.cols});
  std::vector<cv::Mat> channels = planes(rgb);
  std::swap(channels[0], channels[2]);
  cv::split(bgr, channels.data());
  return rgb.tensor();
}

/// An RGB or grey tensor of values from 0 to 255 as an 8-bit BGR matrix.
inline cv::Mat to_bgr(const tk::Tensor& image) {
  const auto values = image.values<uint8_t>();
  const std::vector<cv::Mat> channels = planes(values);
  cv::Mat bgr;
  cv::merge(channels.size() == 3 ? std::vector{channels[2], channels[1], channels[0]}
                                 : std::vector(3, channels.at(0)),
            bgr);
  return bgr;
}

}  // namespace common
