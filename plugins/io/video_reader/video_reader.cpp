#include <atomic>
#include <cstdarg>

#include <dlfcn.h>
#include <opencv2/videoio.hpp>

#include "common/files.hpp"
#include "common/opencv.hpp"
#include "toolkit/sdk.hpp"

namespace {

/// How many errors FFmpeg has logged, on any of its threads.
std::atomic<int64_t> decoder_errors = 0;

/// FFmpeg would print them. It is OpenCV that links it, in a version of OpenCV's choice.
void count_decoder_errors() {
  using Log = void (*)(void*, int, const char*, va_list);
  constexpr int kErrorLevel = 16;
  if (void* const set_log = dlsym(RTLD_DEFAULT, "av_log_set_callback")) {
    reinterpret_cast<void (*)(Log)>(set_log)([](void*, int level, const char*, va_list) {
      if (level >= 0 && (level & 0xFF) <= kErrorLevel) ++decoder_errors;
    });
  }
}

struct VideoReader {
  VideoReader() {
    common::disable_opencv_threads();
    count_decoder_errors();
  }

  void read(const tk::Source& source, const tk::Sink& emit) const {
    if (source.bytes.data() != nullptr)
      throw tk::BadInput(source.path, ": videos are read from files, not from memory");
    const int64_t earlier_errors = decoder_errors;
    // Absolute, so that FFmpeg cannot take the name for a URL.
    cv::VideoCapture video(common::fs::absolute(source.path), cv::CAP_FFMPEG);
    const int64_t expected = std::llround(std::max(0.0, video.get(cv::CAP_PROP_FRAME_COUNT)));
    const double rate = video.get(cv::CAP_PROP_FPS);
    int64_t count = 0;
    for (cv::Mat frame; video.read(frame); ++count) {
      tk::throw_if_cancelled();
      tk::Record record;
      record.set("image", common::from_bgr(frame), TK_ROLE_IMAGE, TK_BATCH_STACK);
      if (rate > 0) record.set_text("frame_rate", tk::concat(rate));
      record.set_text("frame_count", std::to_string(expected));
      emit(record);
    }
    if (count == 0) throw tk::BadInput(source.path, ": it is not a video, or it is damaged");
    // Some formats only estimate their length.
    if (count + 1 + expected / 50 < expected) {
      tk::log(TK_WARNING, tk::concat(source.path, ": only ", count, " of its ", expected,
                                     " frames could be read; is it cut short?"));
    } else if (decoder_errors > earlier_errors) {
      tk::log(TK_WARNING, source.path + ": it is damaged, so some of its frames may be wrong");
    }
  }
};

}  // namespace

TK_PLUGIN(tk::reader<VideoReader>("video_reader"))
