#include "host/infer/write_behind.hpp"

#include <ATen/core/grad_mode.h>

#include "host/base/threads.hpp"

namespace toolkit {
namespace {

constexpr size_t kMostWaitingWrites = 8;
constexpr int64_t kMostWaitingBytes = int64_t{64} << 20;

}  // namespace

WriteBehind::WriteBehind() : thread_([this](const std::stop_token& stop) { work(stop); }) {}

void WriteBehind::add(int64_t bytes, std::function<void()> write) {
  if (bytes > kMostWaitingBytes) {
    finish();
    write();
    return;
  }
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] {
    return writes_.size() < kMostWaitingWrites && bytes_ + bytes <= kMostWaitingBytes;
  });
  if (failure_) std::rethrow_exception(failure_);
  writes_.push_back({bytes, std::move(write)});
  bytes_ += bytes;
  changed_.notify_all();
}

void WriteBehind::finish() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return writes_.empty(); });
  if (failure_) std::rethrow_exception(failure_);
}

void WriteBehind::work(const std::stop_token& stop) {
  compute_on_this_thread_only();
  const at::NoGradGuard no_grad;
  std::unique_lock lock(mutex_);
  // After a request to stop, this is true for as long as writes wait.
  while (changed_.wait(lock, stop, [&] { return !writes_.empty(); })) {
    std::function<void()> write = std::move(writes_.front().run);
    lock.unlock();
    try {
      std::exchange(write, nullptr)();
      lock.lock();
      bytes_ -= writes_.front().bytes;
      writes_.pop_front();
    } catch (...) {
      lock.lock();
      failure_ = std::current_exception();
      bytes_ = 0;
      writes_.clear();
    }
    changed_.notify_all();
  }
}

}  // namespace toolkit
