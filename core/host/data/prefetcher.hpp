#pragma once

#include <algorithm>
#include <condition_variable>
#include <functional>
#include <future>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "host/base/error.hpp"
#include "host/base/threads.hpp"

namespace toolkit {

struct PrefetchOptions {
  int64_t begin = 0;
  int64_t end = 0;
  int64_t workers = 1;
  int64_t capacity = 1;  ///< How far ahead of the consumer the workers may get; may be 0.
};

/// Computes `make(begin)` .. `make(end - 1)` on worker threads, and hands them over in order.
template <class T>
class Prefetcher {
 public:
  Prefetcher(std::function<T(int64_t)> make, const PrefetchOptions& options)
      : make_(std::move(make)), options_(options), claimed_(options.begin), taken_(options.begin) {
    for (int64_t i = 0; i < std::max<int64_t>(options.workers, 1); ++i) {
      workers_.emplace_back([this](const std::stop_token& stop) { work(stop); });
    }
  }
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;
  ~Prefetcher() {
    for (std::jthread& worker : workers_) worker.request_stop();
  }

  /// The next item, or what making it threw.
  T next() {
    std::unique_lock lock(mutex_);
    if (taken_ >= options_.end) throw Failure("the loader was read past its end");
    wanted_ = taken_ + 1;
    changed_.notify_all();
    changed_.wait(lock, [&] { return ready_.contains(taken_); });
    std::future<T> item = std::move(ready_.extract(taken_++).mapped());
    changed_.notify_all();
    return item.get();
  }

  void set_capacity(int64_t capacity) {
    const std::lock_guard lock(mutex_);
    options_.capacity = capacity;
    changed_.notify_all();
  }

 private:
  void work(const std::stop_token& stop) {
    compute_on_this_thread_only();
    std::unique_lock lock(mutex_);
    const auto has_room = [&] {
      return claimed_ < std::min(options_.end, std::max(wanted_, taken_ + options_.capacity));
    };
    while (changed_.wait(lock, stop, has_room) && !stop.stop_requested()) {
      const int64_t index = claimed_++;
      lock.unlock();
      std::packaged_task<T()> task([&] { return make_(index); });
      task();
      lock.lock();
      ready_.emplace(index, task.get_future());
      changed_.notify_all();
    }
  }

  std::function<T(int64_t)> make_;
  PrefetchOptions options_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  int64_t claimed_;
  int64_t taken_;
  int64_t wanted_ = 0;  ///< The end of what has been asked for.
  std::map<int64_t, std::future<T>> ready_;
  std::vector<std::jthread> workers_;  // Last, so that they are joined first.
};

}  // namespace toolkit
