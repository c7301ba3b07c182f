#include "common/overlay_files.hpp"

#include <opencv2/imgproc.hpp>

#include "common/picture.hpp"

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
  if (std::exchange(name_, name) != name) {
    const fs::path file =
        fs::absolute(folder_ / (lowercase(name).ends_with(".mp4") ? name : name + ".mp4"));
    fs::create_directories(file.parent_path());
    size_ = {picture.cols + picture.cols % 2, picture.rows + picture.rows % 2};  // As MPEG needs.
    if (!video_.open(file, cv::CAP_FFMPEG, cv::VideoWriter::fourcc('m', 'p', '4', 'v'),
                     parse_number(source.text("frame_rate")).value_or(25), size_)) {
      throw tk::Error(TK_FAILED, file.string() + ": cannot write it as MPEG-4");
    }
  }
  cv::Mat frame = cv::Mat::zeros(size_, CV_8UC3);
  const cv::Rect shared = cv::Rect({}, size_) & cv::Rect({}, picture.size());
  picture(shared).copyTo(frame(shared));
  video_.write(frame);
}

}  // namespace common
