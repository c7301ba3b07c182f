#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "host/record/record.hpp"

namespace toolkit {

/// Decodes a video on a thread of its own, a little ahead of the frames that are asked for.
class VideoFrames {
 public:
  using Take = std::function<void(Record frame)>;

  /// `read` hands each frame to its argument.
  explicit VideoFrames(std::function<void(const Take&)> read);

  /// Waits for the frame; nothing if the video ends, or fails, before it. Thread-safe.
  std::optional<Record> at(int64_t index);
  /// Forgets the frames before this one, and says whether it exists.
  bool advance_to(int64_t index);
  /// After the last frame: throws if the video failed there.
  void finish();

 private:
  void add(Record frame, const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Record> frames_;
  int64_t first_ = 0;   ///< The index of the first of those.
  int64_t wanted_ = 0;  ///< The highest index that was asked for.
  bool has_ended_ = false;
  std::exception_ptr failure_;
  std::jthread thread_;  // Last, so that it is joined first.
};

}  // namespace toolkit
