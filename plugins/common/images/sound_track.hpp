#pragma once

#include <functional>

#include "common/images/ffmpeg.hpp"

struct SwrContext;

namespace common {

/// A video's sound, encoded again as AAC, whose time counts from the video's first frame.
class SoundTrack {
 public:
  /// Null if the file has no sound that can be decoded.
  static std::unique_ptr<SoundTrack> of(const std::filesystem::path& video);

  const AVCodecContext& encoder() const { return *encoder_; }

  /// Hands over the packets up to that time, in the encoder's time base. What is damaged is passed
  /// over.
  void advance(double seconds, const std::function<void(AVPacket&)>& take);
  /// The same for what the encoder still holds.
  void finish(const std::function<void(AVPacket&)>& take);

 private:
  struct FreeResampler {
    void operator()(SwrContext* resampler) const;
  };

  /// False at the end of the file.
  bool decode_packet();
  void resample(AVFrame& frame);
  void encode(const AVFrame* frame, const std::function<void(AVPacket&)>& take);

  ffmpeg::Owned<AVFormatContext> input_;
  const AVStream* stream_ = nullptr;
  double origin_ = 0;  ///< The time of the video's first frame.
  ffmpeg::Owned<AVCodecContext> decoder_, encoder_;
  std::unique_ptr<SwrContext, FreeResampler> resampler_;
  std::array<int, 3> kind_{};  ///< Of what it takes: format, rate and channels.
  int64_t encoded_ = 0;        ///< Samples.
};

}  // namespace common
