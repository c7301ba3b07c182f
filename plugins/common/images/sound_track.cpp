#include "common/images/sound_track.hpp"

#include <cmath>

extern "C" {
#include <libavutil/opt.h>
#include <libswresample/swresample.h>
}

namespace common {
namespace {

constexpr int kSampleRate = 48'000;
constexpr int64_t kBitRate = 128'000;
/// The sound is brought back into step where it is off by more seconds than the first, as at a gap,
/// but by less than the second, which is a new clock.
constexpr double kLeastDrift = 0.04;
constexpr double kMostDrift = 10;

}  // namespace

void SoundTrack::FreeResampler::operator()(SwrContext* resampler) const { swr_free(&resampler); }

std::unique_ptr<SoundTrack> SoundTrack::of(const std::filesystem::path& video) {
  auto sound = std::make_unique<SoundTrack>();
  if (std::error_code absent;
      !is_regular_file(video, absent) || ffmpeg::open_file(video, sound->input_) < 0)
    return nullptr;
  AVFormatContext* const input = sound->input_.get();
  const AVCodec* codec = nullptr;
  const int pictures = av_find_best_stream(input, AVMEDIA_TYPE_VIDEO, -1, -1, nullptr, 0);
  const int index = av_find_best_stream(input, AVMEDIA_TYPE_AUDIO, -1, pictures, &codec, 0);
  if (pictures < 0 || index < 0) return nullptr;
  if (const AVStream& shown = *input->streams[pictures]; shown.start_time != AV_NOPTS_VALUE)
    sound->origin_ = static_cast<double>(shown.start_time) * av_q2d(shown.time_base);
  sound->stream_ = input->streams[index];
  sound->decoder_ = ffmpeg::own(avcodec_alloc_context3(codec));
  sound->decoder_->pkt_timebase = sound->stream_->time_base;
  sound->encoder_ = ffmpeg::own(avcodec_alloc_context3(avcodec_find_encoder(AV_CODEC_ID_AAC)));
  AVCodecContext& encoder = *sound->encoder_;
  encoder.sample_fmt = AV_SAMPLE_FMT_FLTP;
  encoder.sample_rate = kSampleRate;
  encoder.bit_rate = kBitRate;
  encoder.time_base = {1, kSampleRate};
  encoder.flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
  av_channel_layout_default(&encoder.ch_layout, 2);
  // The usual coder takes longer than decoding the pictures does.
  av_opt_set(encoder.priv_data, "aac_coder", "fast", 0);
  const bool opens =
      avcodec_parameters_to_context(sound->decoder_.get(), sound->stream_->codecpar) >= 0 &&
      avcodec_open2(sound->decoder_.get(), codec, nullptr) >= 0 &&
      avcodec_open2(&encoder, nullptr, nullptr) >= 0;
  return opens ? std::move(sound) : nullptr;
}

void SoundTrack::advance(double seconds, const std::function<void(AVPacket&)>& take) {
  const int size = encoder_->frame_size;
  while (static_cast<double>(encoded_) < seconds * kSampleRate) {
    while (!resampler_ || swr_get_delay(resampler_.get(), kSampleRate) < int64_t{2} * size) {
      if (!decode_packet()) break;
    }
    const auto frame = ffmpeg::own(av_frame_alloc());
    frame->format = encoder_->sample_fmt;
    frame->sample_rate = kSampleRate;
    frame->nb_samples = size;
    av_channel_layout_default(&frame->ch_layout, 2);
    if (av_frame_get_buffer(frame.get(), 0) < 0) throw std::bad_alloc();
    av_samples_set_silence(frame->data, 0, size, 2, encoder_->sample_fmt);
    // Not null, which would tell it that the sound has ended.
    std::array<const uint8_t*, AV_NUM_DATA_POINTERS * AV_NUM_DATA_POINTERS> nothing{};
    if (!resampler_ || swr_convert(resampler_.get(), frame->data, size, nothing.data(), 0) <= 0)
      return;
    frame->pts = std::exchange(encoded_, encoded_ + size);
    encode(frame.get(), take);
  }
}

void SoundTrack::finish(const std::function<void(AVPacket&)>& take) { encode(nullptr, take); }

bool SoundTrack::decode_packet() {
  const auto packet = ffmpeg::own(av_packet_alloc());
  if (av_read_frame(input_.get(), packet.get()) < 0) return false;
  if (packet->stream_index != stream_->index || packet->size == 0) return true;
  avcodec_send_packet(decoder_.get(), packet.get());
  const auto frame = ffmpeg::own(av_frame_alloc());
  while (avcodec_receive_frame(decoder_.get(), frame.get()) >= 0) resample(*frame);
  return true;
}

void SoundTrack::resample(AVFrame& frame) {
  if (frame.ch_layout.order == AV_CHANNEL_ORDER_UNSPEC)
    av_channel_layout_default(&frame.ch_layout, frame.ch_layout.nb_channels);
  const std::array<int, 3> kind{frame.format, frame.sample_rate, frame.ch_layout.nb_channels};
  if (std::exchange(kind_, kind) != kind) {
    SwrContext* made = nullptr;
    swr_alloc_set_opts2(&made, &encoder_->ch_layout, encoder_->sample_fmt, kSampleRate,
                        &frame.ch_layout, static_cast<AVSampleFormat>(frame.format),
                        frame.sample_rate, 0, nullptr);
    resampler_.reset(made);
    if (made != nullptr && swr_init(made) < 0) resampler_.reset();
  }
  if (!resampler_) return;
  if (frame.best_effort_timestamp != AV_NOPTS_VALUE) {
    const int64_t queued = encoded_ + swr_get_delay(resampler_.get(), kSampleRate);
    const double late =
        static_cast<double>(frame.best_effort_timestamp) * av_q2d(stream_->time_base) - origin_ -
        static_cast<double>(queued) / kSampleRate;
    if (std::abs(late) > kMostDrift) {
      origin_ += late;
    } else if (late > kLeastDrift) {
      swr_inject_silence(resampler_.get(), static_cast<int>(late * frame.sample_rate));
    } else if (late < -kLeastDrift) {
      return;
    }
  }
  swr_convert(resampler_.get(), nullptr, 0, const_cast<const uint8_t**>(frame.extended_data),
              frame.nb_samples);
}

void SoundTrack::encode(const AVFrame* frame, const std::function<void(AVPacket&)>& take) {
  avcodec_send_frame(encoder_.get(), frame);
  const auto packet = ffmpeg::own(av_packet_alloc());
  while (avcodec_receive_packet(encoder_.get(), packet.get()) >= 0) take(*packet);
}

}  // namespace common
