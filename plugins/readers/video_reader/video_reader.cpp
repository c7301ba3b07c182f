#include <cmath>

#include "common/images/opencv.hpp"
#include "toolkit/sdk.hpp"
#include "video_file.hpp"

namespace video_reader {
namespace {

/// The quarter turn or mirroring that is nearest to a display matrix.
struct Orientation {
  /// The matrix takes the stored (x, y) to (m0 x + m3 y, m1 x + m4 y).
  explicit Orientation(const std::array<int32_t, 9>& m)
      : swaps_axes(std::fabs(m[1]) > std::fabs(m[0])),
        mirrors_x(m[swaps_axes ? 3 : 0] < 0),
        mirrors_y(m[swaps_axes ? 1 : 4] < 0) {}

  /// May change `stored`.
  cv::Mat apply(const cv::Mat& stored) const {
    cv::Mat shown = swaps_axes ? cv::Mat(stored.t()) : stored;
    if (mirrors_x) cv::flip(shown, shown, 1);
    if (mirrors_y) cv::flip(shown, shown, 0);
    return shown;
  }

  bool swaps_axes;
  bool mirrors_x;
  bool mirrors_y;
};

struct VideoReader {
  VideoReader() { common::disable_opencv_threads(); }

  void read(const tk::Source& source, const tk::Sink& emit) const {
    if (source.bytes.data() != nullptr)
      throw tk::BadInput(source.path, ": videos are read from files, not from memory");
    VideoFile video(source.path);
    common::ffmpeg::Converter converter;
    while (const AVFrame* const frame = video.next_frame()) {
      const auto bgr = converter.convert(*frame, AV_PIX_FMT_BGR24);
      const Orientation orientation(video.display_matrix());
      const cv::Mat shown = orientation.apply(
          cv::Mat(bgr->height, bgr->width, CV_8UC3, bgr->data[0], bgr->linesize[0]));
      const double aspect = video.pixel_aspect();
      tk::Record record;
      record.set("image", common::from_bgr(shown), TK_ROLE_IMAGE, TK_BATCH_STACK);
      record.set_text("frame_rate", tk::concat(video.frame_rate()));
      record.set_text("frame_count", std::to_string(video.frame_count()));
      record.set_text("frame_time", std::to_string(video.time()));
      record.set_text("frame_duration", std::to_string(video.duration()));
      record.set_text("pixel_aspect", tk::concat(orientation.swaps_axes ? 1 / aspect : aspect));
      emit(record);
    }
    video.report_faults();
  }
};

}  // namespace
}  // namespace video_reader

TK_PLUGIN(tk::reader<video_reader::VideoReader>("video_reader"))
