#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

namespace toolkit {

/// Writes on a thread of its own, in order, while the caller goes on. Only a few writes wait. Its
/// destructor completes those, so that what was predicted before an error is kept.
class WriteBehind {
 public:
  WriteBehind();

  /// `write` holds about so many bytes; if those are many, it is run here, after the others. Once a
  /// write has failed, no other is run, and this throws that failure.
  void add(int64_t bytes, std::function<void()> write);
  /// Waits for all writes, and throws if one failed.
  void finish();

 private:
  struct Write {
    int64_t bytes;
    std::function<void()> run;
  };

  void work(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Write> writes_;  ///< The first is in hand.
  int64_t bytes_ = 0;
  std::exception_ptr failure_;
  std::jthread thread_;  // Last, so that it is joined first.
};

}  // namespace toolkit
