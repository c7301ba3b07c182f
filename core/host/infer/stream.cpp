#include "host/infer/stream.hpp"

#include "host/manifest/registry.hpp"

namespace toolkit {
namespace {

using namespace std::chrono_literals;

constexpr const char* kStreamReader = "stream";
/// How long a broken link is tried again.
constexpr double kPatienceSeconds = 600;

}  // namespace

bool is_stream(const std::string& text) {
  return std::ranges::any_of(
      std::array{"rtsp://", "rtsps://", "http://", "https://", "/dev/video", "/dev/v4l/"},
      [&](const char* start) { return text.starts_with(start); });
}

std::string stream_name(const std::string& address) {
  if (address.starts_with('/')) return address;
  const size_t start = address.find("://") + 3;
  const size_t end = address.find_first_of("/?#", start);
  const size_t at = address.rfind('@');
  // Then it is unclear where a password ends.
  if (at != std::string::npos && at > end) return address.substr(0, start) + "...";
  const size_t host = at == std::string::npos ? start : at + 1;
  return address.substr(0, start) + address.substr(host, end - host);
}

Stream::Stream(Session& session, std::string address)
    : session_(session),
      address_(std::move(address)),
      name_(stream_name(address_)),
      own_session_(session.registry(), session.reporter(), stop_),
      reader_(own_session_, {{"use", kStreamReader}}),
      thread_([this] {
        std::exception_ptr failure;
        try {
          receive();
        } catch (...) {
          failure = std::current_exception();
        }
        const std::lock_guard lock(mutex_);
        failure_ = failure;
        has_ended_ = true;
        changed_.notify_all();
      }) {}

Stream::~Stream() {
  {
    const std::lock_guard lock(mutex_);
    stop_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

std::optional<Record> Stream::next() {
  std::unique_lock lock(mutex_);
  do {
    session_.throw_if_stopped();
  } while (!changed_.wait_for(lock, 50ms, [&] { return newest_ || has_ended_; }));
  if (!newest_ && failure_) std::rethrow_exception(failure_);
  changed_.notify_all();
  return std::exchange(newest_, std::nullopt);
}

void Stream::offer(Record frame) {
  is_live_ = !frame.text("live").empty();
  if (!since_first_) since_first_.emplace();
  // A link that was opened again has a new clock.
  if (is_live_) frame.texts["frame_time"] = fmt::format("{:.6f}", since_first_->seconds());
  frame.texts["video"] = "stream";
  frame.texts["frame"] = std::to_string(received_);
  frame.texts["name"] = frame.texts["stem"] = fmt::format("stream/{:06}", received_++);
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return is_live_ || !newest_ || stop_; });
  own_session_.throw_if_stopped();
  if (newest_) ++dropped_;
  newest_ = std::move(frame);
  changed_.notify_all();
}

void Stream::receive() {
  std::optional<Stopwatch> since_broken;
  while (!stop_) {
    std::string cause = "it has ended";
    try {
      reader_.read_each(source_at(address_.c_str()), [&](const Record& frame) {
        if (std::exchange(since_broken, std::nullopt))
          session_.reporter().info("{} is back", name_);
        offer(frame);
      });
      if (received_ > 0 && !is_live_) return;
    } catch (const InputError& error) {
      cause = error.what();
    }
    if (!is_live_ || (since_broken && since_broken->seconds() > kPatienceSeconds))
      throw InputError("{}: {}", name_, cause);
    if (!since_broken) {
      session_.reporter().warn("{}: {}; opening it again", name_, cause);
      since_broken.emplace();
    }
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, 1s, [&] { return stop_.load(); });
  }
}

}  // namespace toolkit
