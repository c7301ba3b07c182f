#include "stream.hpp"

#include <dlfcn.h>

#include "toolkit/sdk/context.hpp"

namespace video_reader {
namespace {

/// After this long without data, in microseconds, a link counts as broken.
constexpr const char* kTimeout = "10000000";

/// FFmpeg's library of devices needs those of windows and sound, so it is loaded only for a camera.
/// Its major version is always libavformat's.
const AVInputFormat* camera_format() {
  const std::string name = tk::concat("libavdevice.so.", LIBAVFORMAT_VERSION_MAJOR);
  void* const library = dlopen(name.c_str(), RTLD_NOW);
  if (library == nullptr) throw tk::BadInput("a camera needs FFmpeg's ", name, "; install it");
  reinterpret_cast<void (*)()>(dlsym(library, "avdevice_register_all"))();
  const AVInputFormat* const format = av_find_input_format("video4linux2");
  if (format == nullptr) throw tk::BadInput("this build of FFmpeg reads no cameras");
  return format;
}

int is_cancelled(void* context) {
  auto* const own = static_cast<tk_context*>(context);
  return own->host->context->cancelled(own) ? 1 : 0;
}

}  // namespace

common::ffmpeg::Owned<AVFormatContext> open_stream(const std::string& address) {
  av_log_set_level(AV_LOG_QUIET);
  const AVInputFormat* const format = address.starts_with('/') ? camera_format() : nullptr;
  AVDictionary* options = nullptr;
  const auto set = [&](const char* key, const std::string& value) {
    av_dict_set(&options, key, value.c_str(), 0);
  };
  if (format == nullptr) {
    set("format_whitelist",
        address.starts_with("rtsp")
            ? "rtsp"
            : tk::concat(common::ffmpeg::kPlainContainers, ",mpjpeg,mjpeg,flv"));
    set("protocol_whitelist", "http,https,tcp,tls,rtp");
    set("rtsp_transport", "tcp");
    set("tls_verify", "1");
    set("timeout", kTimeout);
    set("analyzeduration", "500000");
  }
  AVFormatContext* input = avformat_alloc_context();
  if (input == nullptr) throw std::bad_alloc();
  input->interrupt_callback = {is_cancelled, tk::context()};
  int status = avformat_open_input(&input, address.c_str(), format, &options);
  av_dict_free(&options);
  common::ffmpeg::Owned<AVFormatContext> opened(input);
  if (status >= 0) status = avformat_find_stream_info(input, nullptr);
  tk::throw_if_cancelled();
  if (status == AVERROR(EINVAL) || status == AVERROR_INVALIDDATA)
    throw tk::BadInput(
        "it sends no video of a known kind; playlists, such as HLS's, are not followed");
  if (status < 0) throw tk::BadInput("cannot open it: ", common::ffmpeg::reason_of(status));
  return opened;
}

}  // namespace video_reader
