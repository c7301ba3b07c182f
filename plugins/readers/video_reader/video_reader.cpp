#include <cmath>

#include "common/images/opencv.hpp"
#include "stream.hpp"
#include "toolkit/sdk.hpp"
#include "video_file.hpp"

namespace video_reader {
namespace {

/// A display matrix takes the stored (x, y) to (m0 x + m3 y, m1 x + m4 y).
bool swaps_axes(const std::array<int32_t, 9>& m) { return std::fabs(m[1]) > std::fabs(m[0]); }

/// By the quarter turn or mirroring that is nearest to the matrix. May change `stored`.
cv::Mat as_shown(const cv::Mat& stored, const std::array<int32_t, 9>& m) {
  const bool swaps = swaps_axes(m);
  cv::Mat shown = swaps ? cv::Mat(stored.t()) : stored;
  if (m[swaps ? 3 : 0] < 0) cv::flip(shown, shown, 1);
  if (m[swaps ? 1 : 4] < 0) cv::flip(shown, shown, 0);
  return shown;
}

void emit_frames(VideoFile& video, const tk::Sink& emit, bool is_live = false) {
  common::ffmpeg::Converter converter;
  while (const AVFrame* const frame = video.next_frame()) {
    const auto bgr = converter.convert(*frame, AV_PIX_FMT_BGR24);
    const auto& matrix = video.display_matrix();
    const cv::Mat stored(bgr->height, bgr->width, CV_8UC3, bgr->data[0], bgr->linesize[0]);
    const double aspect = video.pixel_aspect();
    tk::Record record;
    record.set("image", common::from_bgr(as_shown(stored, matrix)), TK_ROLE_IMAGE, TK_BATCH_STACK);
    record.set_text("frame_rate", tk::concat(video.frame_rate()));
    record.set_text("frame_count", std::to_string(video.frame_count()));
    record.set_text("frame_time", std::to_string(video.time()));
    record.set_text("frame_duration", std::to_string(video.duration()));
    record.set_text("pixel_aspect", tk::concat(swaps_axes(matrix) ? 1 / aspect : aspect));
    if (is_live) record.set_text("live", "true");
    emit(record);
  }
}

struct VideoReader {
  VideoReader() { common::disable_opencv_threads(); }

  void read(const tk::Source& source, const tk::Sink& emit) const {
    if (source.bytes.data() != nullptr)
      throw tk::BadInput(source.path, ": videos are read from files, not from memory");
    VideoFile video(source.path);
    emit_frames(video, emit);
    video.report_faults();
  }
};

struct StreamReader {
  StreamReader() { common::disable_opencv_threads(); }

  void read(const tk::Source& source, const tk::Sink& emit) const {
    if (std::error_code absent;
        source.bytes.data() != nullptr || std::filesystem::is_regular_file(source.path, absent))
      return VideoReader().read(source, emit);
    VideoFile video("the stream", open_stream(source.path));
    const bool is_live = video.stated_length() == 0;
    emit_frames(video, emit, is_live);
    if (is_live && video.has_timed_out()) throw tk::BadInput("it has fallen silent");
    if (!is_live) video.report_faults();
  }
};

}  // namespace
}  // namespace video_reader

TK_PLUGIN(tk::reader<video_reader::VideoReader>("video_reader"),
          tk::reader<video_reader::StreamReader>("stream"))
