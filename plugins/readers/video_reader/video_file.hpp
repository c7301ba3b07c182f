#pragma once

#include <string>

#include "common/images/ffmpeg.hpp"

namespace video_reader {

/// The frames of a file's main video stream. Times are in seconds.
class VideoFile {
 public:
  /// Throws unless the file is of one of the manual's containers, none of which opens another file
  /// or an address.
  explicit VideoFile(std::string path);
  /// Of an input that is open. `name` is for messages.
  VideoFile(std::string name, common::ffmpeg::Owned<AVFormatContext> input);

  /// Null after the last. It lasts until the next call.
  const AVFrame* next_frame();

  /// Of the latest frame, from the first.
  double time() const { return time_; }
  double duration() const { return duration_; }
  /// How a player turns or mirrors it: FFmpeg's display matrix.
  const std::array<int32_t, 9>& display_matrix() const { return display_matrix_; }
  double pixel_aspect() const;

  double frame_rate() const { return frame_rate_; }
  /// An estimate, where the container does not count its frames.
  int64_t frame_count() const;

  /// As the header states it; 0 if it does not.
  double stated_length() const;

  /// Whether it ended because no more data came in time.
  bool has_timed_out() const { return has_timed_out_; }
  /// After the last frame: throws if there was none, and warns if the file is cut short or damaged.
  void report_faults() const;

 private:
  void open_decoder();
  void require(bool is_video) const;
  void send_packet();
  void follow_frame();

  std::string path_;
  int64_t earlier_errors_;
  common::ffmpeg::Owned<AVFormatContext> input_;
  AVStream* stream_ = nullptr;
  common::ffmpeg::Owned<AVCodecContext> decoder_;
  common::ffmpeg::Owned<AVFrame> frame_ = common::ffmpeg::own(av_frame_alloc());
  std::array<int32_t, 9> display_matrix_{1, 0, 0, 0, 1, 0, 0, 0, 1};
  double frame_rate_ = 25;

  int64_t frames_ = 0;
  int64_t stamp_ = AV_NOPTS_VALUE;
  double time_ = 0;
  double duration_ = 0;
  double longest_step_ = 0;
  double reached_ = 0;  ///< By any stream, since the sound may outlast the picture.
  bool has_ended_ = false;
  bool has_timed_out_ = false;
  bool is_damaged_ = false;
};

}  // namespace video_reader
