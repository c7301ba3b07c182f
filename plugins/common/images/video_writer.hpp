#pragma once

#include <memory>

#include <opencv2/core.hpp>

#include "common/files/files.hpp"

namespace common {

/// An MP4 file. It replaces the file in `finish`, and leaves nothing if it ends without that.
class VideoWriter {
 public:
  /// `pixel_aspect` is a pixel's width over its height. The sound is that of the video
  /// `sound_source`, if it is one and has any. Throws in a build without FFmpeg.
  static std::unique_ptr<VideoWriter> open(const fs::path& file, cv::Size size, double pixel_aspect,
                                           const fs::path& sound_source);
  virtual ~VideoWriter() = default;

  /// A BGR picture, which is scaled if it has another size. Both times are in seconds.
  virtual void write(const cv::Mat& picture, double start, double duration) = 0;
  virtual void finish() = 0;
};

}  // namespace common
