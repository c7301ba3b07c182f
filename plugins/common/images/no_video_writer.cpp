// Takes the place of video_writer.cpp in a build without FFmpeg.
#include "common/images/video_writer.hpp"
#include "toolkit/sdk/error.hpp"

namespace common {

std::unique_ptr<VideoWriter> VideoWriter::open(const fs::path& file, cv::Size /*size*/,
                                               double /*pixel_aspect*/,
                                               const fs::path& /*sound_source*/) {
  throw tk::BadInput(file.filename().string(),
                     ": this build writes no videos; leave out --overlay");
}

}  // namespace common
