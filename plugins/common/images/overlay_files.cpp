#include "common/images/overlay_files.hpp"

#include <opencv2/imgproc.hpp>

#include "common/images/picture.hpp"

namespace common {
namespace {

cv::Mat fitted(const tk::Record& source, const cv::Mat& picture) {
  constexpr double kLongestSideInReports = 960;
  const double scale = kLongestSideInReports / std::max(picture.cols, picture.rows);
  if (scale >= 1 || source.text("purpose") != "report") return picture;
  const auto scaled = [&](int size) { return std::max(1, cvRound(size * scale)); };
  cv::Mat small;
  cv::resize(picture, small, {scaled(picture.cols), scaled(picture.rows)}, 0, 0, cv::INTER_AREA);
  return small;
}

}  // namespace

void OverlayFiles::write(const tk::Record& source, const cv::Mat& picture) {
  const std::string name = source.text("video");
  if (name.empty()) {
    write_picture(folder_ / (source.text("stem") + ".jpg"), fitted(source, picture));
    return;
  }
  const auto number = [&](const char* key, double otherwise) {
    const double given = parse_number(source.text(key)).value_or(0);
    return given > 0 ? given : otherwise;
  };
  if (std::exchange(name_, name) != name) {
    finish();
    const fs::path file =
        fs::absolute(folder_ / (lowercase(name).ends_with(".mp4") ? name : name + ".mp4"));
    video_ =
        VideoWriter::open(file, picture.size(), number("pixel_aspect", 1), source.text("path"));
    end_ = 0;
  }
  // A video that lacks a frame is dropped, and never completed.
  std::unique_ptr<VideoWriter> video = std::move(video_);
  if (!video) return;
  const double start = number("frame_time", end_);
  const double duration = number("frame_duration", 1 / number("frame_rate", 25));
  video->write(picture, start, duration);
  end_ = start + duration;
  video_ = std::move(video);
}

void OverlayFiles::finish() {
  if (const std::unique_ptr<VideoWriter> video = std::move(video_)) video->finish();
}

}  // namespace common
