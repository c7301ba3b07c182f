#pragma once

#include <string>
#include <vector>

#include <opencv2/core.hpp>

namespace overlays {

/// Tints and outlines each class of `labels`, dims what is ignored, and outlines the classes of
/// `truth`, which may be empty, in white. Both are 8-bit, and of the BGR picture's size.
void paint(cv::Mat& picture, const cv::Mat& labels, const cv::Mat& truth);

void caption(cv::Mat& picture, const std::string& text, cv::Point baseline,
             const cv::Scalar& color = cv::Scalar::all(255));

/// The picture, with the names of those classes below it, each in its colour.
cv::Mat with_legend(const cv::Mat& picture, const std::vector<std::string>& classes,
                    const std::vector<cv::Mat>& labels);

}  // namespace overlays
