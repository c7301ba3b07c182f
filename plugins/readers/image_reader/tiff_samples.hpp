#pragma once

#include <vector>

#include <opencv2/core.hpp>

#include "tiff_file.hpp"

/// A matrix for each sample of the current page's pixels, from strips or tiles, interleaved or not.
/// The numbers are those stored, as CV_8U, CV_16U or CV_16S where they fit, and else as CV_32F.
std::vector<cv::Mat> read_tiff_samples(const TiffFile& file, cv::Size size);
