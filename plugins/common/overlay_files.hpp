#pragma once

#include <opencv2/videoio.hpp>

#include "common/files.hpp"
#include "toolkit/sdk/record.hpp"

namespace common {

/// Where a writer's drawings go: overlays/STEM.jpg, or for the frames of a video,
/// overlays/NAME.mp4.
class OverlayFiles {
 public:
  explicit OverlayFiles(const fs::path& out) : folder_(out / "overlays") {}

  void write(const tk::Record& source, const cv::Mat& picture);
  /// Completes the video in hand.
  void finish() { video_.release(); }

 private:
  fs::path folder_;
  std::string name_;  ///< Of the source of `video_`.
  cv::VideoWriter video_;
  cv::Size size_;
};

}  // namespace common
