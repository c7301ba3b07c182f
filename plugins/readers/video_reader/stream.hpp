#pragma once

#include <string>

#include "common/images/ffmpeg.hpp"

namespace video_reader {

/// Opens a camera's device, or an RTSP or HTTP address. The address may hold a password, so no
/// error names it.
common::ffmpeg::Owned<AVFormatContext> open_stream(const std::string& address);

}  // namespace video_reader
