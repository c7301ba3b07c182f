// Owners for FFmpeg's objects, and the change of a frame's pixel format.
#pragma once

#include <array>
#include <filesystem>
#include <memory>
#include <new>
#include <string>

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>
}

#include "toolkit/sdk/error.hpp"

namespace common::ffmpeg {

struct Free {
  void operator()(AVFormatContext* input) const { avformat_close_input(&input); }
  void operator()(AVCodecContext* codec) const { avcodec_free_context(&codec); }
  void operator()(AVFrame* frame) const { av_frame_free(&frame); }
  void operator()(AVPacket* packet) const { av_packet_free(&packet); }
  void operator()(SwsContext* scaler) const { sws_freeContext(scaler); }
};

template <class T>
using Owned = std::unique_ptr<T, Free>;

template <class T>
Owned<T> own(T* allocated) {
  if (allocated == nullptr) throw std::bad_alloc();
  return Owned<T>(allocated);
}

inline std::string reason_of(int status) {
  std::array<char, AV_ERROR_MAX_STRING_SIZE> text{};
  av_strerror(status, text.data(), text.size());
  return text.data();
}

/// FFmpeg goes by a file's contents, and would follow a playlist or a script under any name.
constexpr const char* kPlainContainers =
    "mov,m4v,avi,matroska,mpeg,mpegts,mpegvideo,asf,yuv4mpegpipe";

/// Returns FFmpeg's status.
inline int open_file(const std::filesystem::path& path, Owned<AVFormatContext>& opened) {
  AVDictionary* options = nullptr;
  av_dict_set(&options, "format_whitelist", kPlainContainers, 0);
  av_dict_set(&options, "protocol_whitelist", "file", 0);
  AVFormatContext* input = nullptr;
  // Absolute, so that FFmpeg cannot take the name for a URL.
  const int status =
      avformat_open_input(&input, std::filesystem::absolute(path).c_str(), nullptr, &options);
  av_dict_free(&options);
  opened.reset(input);
  return status < 0 ? status : avformat_find_stream_info(input, nullptr);
}

/// With rows that are padded as FFmpeg's vector code needs.
inline Owned<AVFrame> blank_frame(int width, int height, AVPixelFormat format) {
  Owned<AVFrame> frame = own(av_frame_alloc());
  frame->width = width;
  frame->height = height;
  frame->format = format;
  if (av_frame_get_buffer(frame.get(), 0) < 0) throw std::bad_alloc();
  return frame;
}

class Converter {
 public:
  /// Follows the frame's own colour matrix and range. YUV is made with those of BT.601.
  Owned<AVFrame> convert(const AVFrame& from, AVPixelFormat format) {
    const std::array<int, 6> kind{from.width,      from.height,      from.format,
                                  from.colorspace, from.color_range, format};
    if (!scaler_ || kind != kind_) prepare(from, format);
    kind_ = kind;
    Owned<AVFrame> to = blank_frame(from.width, from.height, format);
    sws_scale(scaler_.get(), from.data, from.linesize, 0, from.height, to->data, to->linesize);
    return to;
  }

 private:
  void prepare(const AVFrame& from, AVPixelFormat format) {
    constexpr int kOne = 1 << 16;
    const auto pixels = static_cast<AVPixelFormat>(from.format);
    scaler_.reset(sws_getContext(from.width, from.height, pixels, from.width, from.height, format,
                                 SWS_BICUBIC, nullptr, nullptr, nullptr));
    if (!scaler_) throw tk::Error(TK_FAILED, "FFmpeg cannot convert the pixels of a video");
    const bool is_grey = av_pix_fmt_desc_get(pixels)->nb_components < 3;
    const bool is_full_range = from.color_range == AVCOL_RANGE_JPEG ||
                               (is_grey && from.color_range == AVCOL_RANGE_UNSPECIFIED);
    sws_setColorspaceDetails(scaler_.get(), sws_getCoefficients(from.colorspace),
                             is_full_range ? 1 : 0, sws_getCoefficients(SWS_CS_ITU601), 0, 0, kOne,
                             kOne);
  }

  Owned<SwsContext> scaler_;
  std::array<int, 6> kind_{};
};

}  // namespace common::ffmpeg
