#pragma once

#include <opencv2/core.hpp>

#include "common/files/files.hpp"
#include "common/images/ffmpeg.hpp"

namespace common {

/// An MPEG-4 video. It replaces the file in `finish`, and leaves nothing if it ends without that.
class VideoWriter {
 public:
  /// `pixel_aspect` is a pixel's width over its height.
  VideoWriter(fs::path file, cv::Size size, double pixel_aspect);

  /// A BGR picture, which is scaled if it has another size. Both times are in seconds.
  void write(const cv::Mat& picture, double start, double duration);
  void finish();

 private:
  /// Removes the file too, unless it was moved away.
  struct Discard {
    void operator()(AVFormatContext* output) const;
  };

  void check(int status) const;
  void encode(const AVFrame* frame);

  fs::path file_;
  fs::path temporary_;
  cv::Size size_;
  std::unique_ptr<AVFormatContext, Discard> output_;
  ffmpeg::Owned<AVCodecContext> encoder_;
  ffmpeg::Converter converter_;
  int64_t start_ = -1;  ///< Of the latest frame, in the encoder's ticks.
  int64_t duration_ = 0;
};

}  // namespace common
