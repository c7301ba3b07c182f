#pragma once

#include <opencv2/core.hpp>

/// cv::resize with INTER_LINEAR, to the size that `to` has, and with the same result. A plane of
/// bytes takes a quicker way where the processor has AVX2.
void resize_bilinear(const cv::Mat& from, cv::Mat& to);
