#pragma once

#include <memory>

#include "common/files/files.hpp"
#include "common/images/video_writer.hpp"
#include "toolkit/sdk/record.hpp"

namespace common {

/// Where a writer's drawings go: overlays/STEM.jpg, or for the frames of a video,
/// overlays/NAME.mp4.
class OverlayFiles {
 public:
  explicit OverlayFiles(const fs::path& out) : folder_(out / "overlays") {}

  void write(const tk::Record& source, const cv::Mat& picture);
  /// Completes the video in hand.
  void finish();

 private:
  fs::path folder_;
  std::string name_;  ///< Of the source of `video_`.
  std::unique_ptr<VideoWriter> video_;
  double end_ = 0;  ///< Of its latest frame, in seconds.
};

}  // namespace common
