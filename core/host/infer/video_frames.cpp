#include "host/infer/video_frames.hpp"

#include "host/base/error.hpp"
#include "host/base/threads.hpp"

namespace toolkit {

VideoFrames::VideoFrames(std::function<void(const Take&)> read)
    : thread_([this, read = std::move(read)](const std::stop_token& stop) {
        compute_on_this_thread_only();
        std::exception_ptr failure;
        try {
          read([&](Record frame) { add(std::move(frame), stop); });
        } catch (...) {
          failure = std::current_exception();
        }
        const std::lock_guard lock(mutex_);
        failure_ = failure;
        has_ended_ = true;
        changed_.notify_all();
      }) {}

void VideoFrames::add(Record frame, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  frames_.push_back(std::move(frame));
  changed_.notify_all();
  changed_.wait(lock, stop, [&] { return first_ + std::ssize(frames_) <= wanted_ + 1; });
  if (stop.stop_requested()) throw Cancelled("interrupted");
}

std::optional<Record> VideoFrames::at(int64_t index) {
  std::unique_lock lock(mutex_);
  const auto exists = [&] { return index < first_ + std::ssize(frames_); };
  wanted_ = std::max(wanted_, index);
  changed_.notify_all();
  changed_.wait(lock, [&] { return exists() || has_ended_; });
  return exists() ? std::optional(frames_.at(index - first_)) : std::nullopt;
}

bool VideoFrames::advance_to(int64_t index) {
  const bool exists = at(index).has_value();
  const std::lock_guard lock(mutex_);
  for (; first_ < index && !frames_.empty(); ++first_) frames_.pop_front();
  return exists;
}

void VideoFrames::finish() {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

}  // namespace toolkit
