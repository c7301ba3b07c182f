#include "video_file.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>

#include "toolkit/sdk/context.hpp"

namespace video_reader {
namespace {

namespace ffmpeg = common::ffmpeg;

/// In a broadcast's stream, a longer step is a new clock, as for the ffmpeg command.
constexpr double kLongestBroadcastStep = 10;

/// FFmpeg tells of some damage only in its log, on any of its threads.
std::atomic<int64_t> logged_errors = 0;

void count_error(void* /*source*/, int level, const char* /*format*/, va_list /*arguments*/) {
  if (level >= 0 && (level & 0xFF) <= AV_LOG_ERROR) ++logged_errors;
}

double seconds(int64_t ticks, AVRational unit) { return static_cast<double>(ticks) * av_q2d(unit); }

}  // namespace

VideoFile::VideoFile(std::string path) : path_(std::move(path)), earlier_errors_(logged_errors) {
  av_log_set_callback(count_error);
  const int status = ffmpeg::open_file(path_, input_);
  if (status == AVERROR(ENOENT) || status == AVERROR(EACCES))
    throw tk::BadInput(path_, ": cannot read it: ", ffmpeg::reason_of(status));
  require(status >= 0);
  open_decoder();
}

VideoFile::VideoFile(std::string name, ffmpeg::Owned<AVFormatContext> input)
    : path_(std::move(name)), earlier_errors_(logged_errors), input_(std::move(input)) {
  open_decoder();
}

void VideoFile::open_decoder() {
  AVFormatContext* const input = input_.get();
  const AVCodec* codec = nullptr;
  const int index = av_find_best_stream(input, AVMEDIA_TYPE_VIDEO, -1, -1, &codec, 0);
  require(index >= 0);
  stream_ = input->streams[index];
  decoder_ = ffmpeg::own(avcodec_alloc_context3(codec));
  require(avcodec_parameters_to_context(decoder_.get(), stream_->codecpar) >= 0);
  decoder_->pkt_timebase = stream_->time_base;
  decoder_->thread_count = 0;
  // Each further thread would hold back a frame.
  if (stated_length() == 0 && (input->pb == nullptr || input->pb->seekable == 0))
    decoder_->thread_type = FF_THREAD_SLICE;
  require(avcodec_open2(decoder_.get(), codec, nullptr) >= 0);

  for (const AVRational rate : {stream_->r_frame_rate, stream_->avg_frame_rate}) {
    if (rate.num > 0 && rate.den > 0) frame_rate_ = av_q2d(rate);
  }
  size_t size = 0;
  const uint8_t* const matrix = av_stream_get_side_data(stream_, AV_PKT_DATA_DISPLAYMATRIX, &size);
  if (size >= sizeof(display_matrix_))
    std::memcpy(display_matrix_.data(), matrix, sizeof(display_matrix_));
}

void VideoFile::require(bool is_video) const {
  if (is_video) return;
  throw tk::BadInput(path_,
                     ": it is not a video in MP4, MOV, AVI, MKV, WebM, MPEG, WMV or Y4M, or it is "
                     "damaged; convert it, or copy it again");
}

const AVFrame* VideoFile::next_frame() {
  for (int status = 0; (status = avcodec_receive_frame(decoder_.get(), frame_.get())) < 0;) {
    tk::throw_if_cancelled();
    if (status == AVERROR(ENOMEM)) throw std::bad_alloc();
    const bool wants_more = status == AVERROR(EAGAIN);
    if (status == AVERROR_EOF || (wants_more && has_ended_)) return nullptr;
    if (wants_more) send_packet();
    is_damaged_ = is_damaged_ || !wants_more;
  }
  follow_frame();
  return frame_.get();
}

void VideoFile::send_packet() {
  const auto packet = ffmpeg::own(av_packet_alloc());
  if (const int status = av_read_frame(input_.get(), packet.get()); status < 0) {
    is_damaged_ = is_damaged_ || status != AVERROR_EOF;
    has_ended_ = true;
    // Some demuxers take any failure to read for the end.
    has_timed_out_ = status == AVERROR(ETIMEDOUT) ||
                     (input_->pb != nullptr && input_->pb->error == AVERROR(ETIMEDOUT));
    avcodec_send_packet(decoder_.get(), nullptr);
    return;
  }
  const AVRational unit = input_->streams[packet->stream_index]->time_base;
  if (const int64_t stamp = std::max(packet->pts, packet->dts); stamp != AV_NOPTS_VALUE)
    reached_ = std::max(reached_, seconds(stamp, unit) + seconds(packet->duration, unit));
  // An empty packet, which repeats a frame, would tell the decoder that the stream has ended.
  if (packet->stream_index != stream_->index || packet->size == 0) return;
  if (avcodec_send_packet(decoder_.get(), packet.get()) < 0) is_damaged_ = true;
}

void VideoFile::follow_frame() {
  const int64_t stamp = frame_->best_effort_timestamp;
  double step = duration_;
  if (stamp_ != AV_NOPTS_VALUE && stamp > stamp_) {
    const double stated = seconds(av_sat_sub64(stamp, stamp_), stream_->time_base);
    if (stated <= kLongestBroadcastStep || (input_->iformat->flags & AVFMT_TS_DISCONT) == 0)
      step = stated;
  }
  ++frames_;
  stamp_ = stamp;
  time_ += step;
  duration_ = frame_->pkt_duration > 0 ? seconds(frame_->pkt_duration, stream_->time_base)
                                       : 1 / frame_rate_;
  longest_step_ = std::max({longest_step_, step, duration_});

  const AVFrameSideData* const own =
      av_frame_get_side_data(frame_.get(), AV_FRAME_DATA_DISPLAYMATRIX);
  if (own != nullptr && own->size >= sizeof(display_matrix_))
    std::memcpy(display_matrix_.data(), own->data, sizeof(display_matrix_));
}

double VideoFile::pixel_aspect() const {
  const AVRational aspect = av_guess_sample_aspect_ratio(input_.get(), stream_, frame_.get());
  return aspect.num > 0 ? av_q2d(aspect) : 1;
}

double VideoFile::stated_length() const {
  // FFmpeg shortens an AVI's duration to what is left of the file, but not its count of ticks.
  if (std::strcmp(input_->iformat->name, "avi") == 0)
    return seconds(stream_->nb_frames, stream_->time_base);
  const bool is_stated =
      input_->duration > 0 && input_->duration_estimation_method == AVFMT_DURATION_FROM_STREAM;
  return is_stated ? seconds(input_->duration, {1, AV_TIME_BASE}) : 0;
}

int64_t VideoFile::frame_count() const {
  if (stream_->nb_frames > 0) return stream_->nb_frames;
  return std::llround(std::max(0.0, seconds(input_->duration, {1, AV_TIME_BASE})) * frame_rate_);
}

void VideoFile::report_faults() const {
  require(frames_ > 0);
  // A container need not say how long its last frame lasts, and some round their length.
  const double length = stated_length();
  if (reached_ + longest_step_ + std::max(0.1, length / 50) < length) {
    tk::log(TK_WARNING, tk::concat(path_, ": only ", reached_, " of its ", length,
                                   " seconds could be read; is it cut short?"));
  } else if (is_damaged_ || logged_errors > earlier_errors_) {
    tk::log(TK_WARNING, path_ + ": it is damaged, so some of its frames may be wrong");
  }
}

}  // namespace video_reader
