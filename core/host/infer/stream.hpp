#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

#include "host/base/stopwatch.hpp"
#include "host/plugin/kinds.hpp"

namespace toolkit {

/// Whether the text names a camera, or is an RTSP or HTTP address.
bool is_stream(const std::string& text);

/// What a message may call it: without the user, the path and the query, which may hold passwords.
std::string stream_name(const std::string& address);

/// Receives frames on a thread of its own. Of a live stream, it keeps only the newest, and opens
/// the link again when that breaks. A recording of known length loses none.
class Stream {
 public:
  Stream(Session& session, std::string address);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  /// Waits for a frame; nothing after a recording's last. Its text "frame" counts all that came,
  /// from 0. Throws if the stream cannot be opened, or stays broken.
  std::optional<Record> next();
  int64_t dropped() const { return dropped_; }

 private:
  void receive();
  void offer(Record frame);

  Session& session_;
  const std::string address_, name_;
  std::atomic<bool> stop_ = false;
  Session own_session_;
  const Reader reader_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Record> newest_;
  std::exception_ptr failure_;
  bool has_ended_ = false;
  std::atomic<int64_t> dropped_ = 0;

  // The receiving thread's own.
  int64_t received_ = 0;
  bool is_live_ = false;
  std::optional<Stopwatch> since_first_;
  std::thread thread_;
};

}  // namespace toolkit
