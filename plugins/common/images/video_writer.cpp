#include "common/images/video_writer.hpp"

#include <cmath>

#include <opencv2/imgproc.hpp>
#include <unistd.h>

extern "C" {
#include <libavutil/opt.h>
}

#include "common/images/ffmpeg.hpp"
#include "common/images/sound_track.hpp"

namespace common {
namespace {

/// MPEG-4 allows up to 65535, and the usual frame rates divide this.
constexpr int kTicksPerSecond = 60'000;
constexpr int kQuantizer = 3;

/// H.264, which browsers play; but not every build of FFmpeg has x264.
ffmpeg::Owned<AVCodecContext> make_encoder() {
  const AVCodec* const x264 = avcodec_find_encoder_by_name("libx264");
  auto encoder = ffmpeg::own(
      avcodec_alloc_context3(x264 != nullptr ? x264 : avcodec_find_encoder(AV_CODEC_ID_MPEG4)));
  if (x264 == nullptr) {
    encoder->flags |= AV_CODEC_FLAG_QSCALE;
    encoder->global_quality = kQuantizer * FF_QP2LAMBDA;
    return encoder;
  }
  // The network needs the processor more, and a frame's packet is to come at once. Of what that
  // preset leaves out, the deblocking filter gives the most for its time.
  for (const auto& [key, value] : {std::pair{"preset", "ultrafast"},
                                   {"x264-params", "deblock=0,0"},
                                   {"tune", "zerolatency"},
                                   {"crf", "23"}})
    av_opt_set(encoder->priv_data, key, value, 0);
  encoder->thread_count = 1;
  return encoder;
}

class FfmpegWriter : public VideoWriter {
 public:
  FfmpegWriter(fs::path file, cv::Size size, double pixel_aspect, const fs::path& sound_source);

  void write(const cv::Mat& picture, double start, double duration) override;
  void finish() override;

 private:
  /// Removes the file too, unless it was moved away.
  struct Discard {
    void operator()(AVFormatContext* output) const;
  };

  void check(int status) const;
  AVStream& add_stream(const AVCodecContext& encoder);
  void encode(const AVFrame* frame);
  void put(AVPacket& packet, int stream, AVRational unit);

  fs::path file_;
  fs::path temporary_;
  cv::Size size_;
  std::unique_ptr<AVFormatContext, Discard> output_;
  ffmpeg::Owned<AVCodecContext> encoder_;
  std::unique_ptr<SoundTrack> sound_;
  ffmpeg::Converter converter_;
  int64_t start_ = -1;  ///< Of the latest frame, in the encoder's ticks.
  int64_t duration_ = 0;
};

void FfmpegWriter::Discard::operator()(AVFormatContext* output) const {
  avio_closep(&output->pb);
  unlink(output->url);
  avformat_free_context(output);
}

FfmpegWriter::FfmpegWriter(fs::path file, cv::Size size, double pixel_aspect,
                           const fs::path& sound_source)
    : file_(std::move(file)),
      // Absolute, so that FFmpeg cannot take the name for a URL.
      temporary_(fs::absolute(file_).replace_filename("." + file_.filename().string() + ".tmp")),
      size_(size) {
  av_log_set_level(AV_LOG_QUIET);
  AVFormatContext* output = nullptr;
  check(avformat_alloc_output_context2(&output, nullptr, "mp4", temporary_.c_str()));
  output_.reset(output);

  encoder_ = make_encoder();
  encoder_->width = size.width + size.width % 2;  // As MPEG needs.
  encoder_->height = size.height + size.height % 2;
  encoder_->sample_aspect_ratio = av_d2q(pixel_aspect, UINT8_MAX);
  encoder_->pix_fmt = AV_PIX_FMT_YUV420P;
  // A player takes a large video for BT.709 unless all three are stated.
  encoder_->colorspace = AVCOL_SPC_SMPTE170M;
  encoder_->color_primaries = AVCOL_PRI_BT709;
  encoder_->color_trc = AVCOL_TRC_BT709;
  encoder_->time_base = {1, kTicksPerSecond};
  encoder_->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
  encoder_->framerate = {25,
                         1};  // Else the ticks are taken for it. The frames have their own times.
  check(avcodec_open2(encoder_.get(), nullptr, nullptr));

  add_stream(*encoder_).sample_aspect_ratio = encoder_->sample_aspect_ratio;
  sound_ = SoundTrack::of(sound_source);
  if (sound_) add_stream(sound_->encoder());
  // So that a browser can play it while it loads.
  av_opt_set(output->priv_data, "movflags", "+faststart", 0);
  fs::create_directories(temporary_.parent_path());
  check(avio_open(&output->pb, temporary_.c_str(), AVIO_FLAG_WRITE));
  check(avformat_write_header(output, nullptr));
}

AVStream& FfmpegWriter::add_stream(const AVCodecContext& encoder) {
  AVStream* const stream = avformat_new_stream(output_.get(), nullptr);
  if (stream == nullptr) throw std::bad_alloc();
  stream->time_base = encoder.time_base;
  check(avcodec_parameters_from_context(stream->codecpar, &encoder));
  return *stream;
}

void FfmpegWriter::write(const cv::Mat& picture, double start, double duration) {
  const auto bgr = ffmpeg::blank_frame(encoder_->width, encoder_->height, AV_PIX_FMT_BGR24);
  cv::Mat canvas(bgr->height, bgr->width, CV_8UC3, bgr->data[0], bgr->linesize[0]);
  if (canvas.size() != size_) canvas = cv::Scalar::all(0);
  cv::resize(picture, canvas(cv::Rect({}, size_)), size_);

  const auto frame = converter_.convert(*bgr, encoder_->pix_fmt);
  start_ = std::max<int64_t>(start_ + 1, std::llround(start * kTicksPerSecond));
  duration_ = std::max<int64_t>(1, std::llround(duration * kTicksPerSecond));
  frame->pts = start_;
  frame->quality = encoder_->global_quality;
  encode(frame.get());
  if (sound_)
    sound_->advance(start + duration,
                    [&](AVPacket& packet) { put(packet, 1, sound_->encoder().time_base); });
}

void FfmpegWriter::finish() {
  encode(nullptr);
  if (sound_)
    sound_->finish([&](AVPacket& packet) { put(packet, 1, sound_->encoder().time_base); });
  check(av_write_trailer(output_.get()));
  check(avio_closep(&output_->pb));
  fs::rename(temporary_, file_);
}

void FfmpegWriter::check(int status) const {
  if (status >= 0) return;
  throw tk::Error(TK_FAILED,
                  tk::concat(file_.string(), ": cannot write it: ", ffmpeg::reason_of(status)));
}

void FfmpegWriter::encode(const AVFrame* frame) {
  check(avcodec_send_frame(encoder_.get(), frame));
  const auto packet = ffmpeg::own(av_packet_alloc());
  int status = 0;
  while ((status = avcodec_receive_packet(encoder_.get(), packet.get())) >= 0) {
    packet->duration = duration_;  // Without B-frames, a packet is the latest frame.
    put(*packet, 0, encoder_->time_base);
  }
  if (status != AVERROR(EAGAIN) && status != AVERROR_EOF) check(status);
}

void FfmpegWriter::put(AVPacket& packet, int stream, AVRational unit) {
  packet.stream_index = stream;
  av_packet_rescale_ts(&packet, unit, output_->streams[stream]->time_base);
  check(av_write_frame(output_.get(), &packet));
}

}  // namespace

std::unique_ptr<VideoWriter> VideoWriter::open(const fs::path& file, cv::Size size,
                                               double pixel_aspect, const fs::path& sound_source) {
  return std::make_unique<FfmpegWriter>(file, size, pixel_aspect, sound_source);
}

}  // namespace common
