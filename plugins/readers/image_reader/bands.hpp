#pragma once

#include <vector>

#include <opencv2/core.hpp>

#include "toolkit/sdk/tensor.hpp"

/// OpenCV's own limits.
constexpr size_t kMostImagePixels = size_t{1} << 30;
constexpr const char* kImageTooLarge =
    ": it has more than 2^30 pixels, or 2^20 on a side, which is the limit; tile it or scale it "
    "down";

/// From this many bytes on, it pays not to hold a file or an image twice.
constexpr size_t kLargeBytes = size_t{16} << 20;

/// Matrices of one channel and one size.
using Bands = std::vector<cv::Mat>;

// These three use up their arguments: the pixels of a large one are lost as they are copied.

/// The first `count` channels.
Bands split_bands(const cv::Mat& pixels, int count);
/// [bands, height, width] of uint8, uint16 or int16 if all are, and else of float32.
tk::Tensor stack_bands(const Bands& bands);
/// The same, but one band is a grey image, and is repeated as three.
tk::Tensor to_image(const Bands& bands);

/// `orientation` is TIFF's and EXIF's, from 1 to 8. Any other leaves the pixels as they are.
void turn_upright(int orientation, cv::Mat& pixels);
