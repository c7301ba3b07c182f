#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "host/record/record.hpp"

namespace toolkit {

/// Keeps samples until its memory is used up, and evicts none: an epoch visits each sample once, in
/// a new order, so those that are kept are as likely to be wanted as any. Thread-safe.
class SampleCache {
 public:
  explicit SampleCache(int64_t capacity_bytes) : capacity_(capacity_bytes) {}

  /// Empty if they are not kept.
  std::vector<Record> find(int64_t index) const {
    const std::lock_guard lock(mutex_);
    const auto found = kept_.find(index);
    return found == kept_.end() ? std::vector<Record>() : found->second;
  }

  void offer(int64_t index, const std::vector<Record>& samples) {
    int64_t bytes = 1;  // So that a capacity of 0 keeps nothing.
    for (const Record& sample : samples) bytes += sample.bytes();
    const std::lock_guard lock(mutex_);
    if (used_ + bytes <= capacity_ && kept_.emplace(index, samples).second) used_ += bytes;
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    kept_.clear();
    used_ = 0;
  }

 private:
  int64_t capacity_;
  mutable std::mutex mutex_;
  int64_t used_ = 0;
  std::map<int64_t, std::vector<Record>> kept_;
};

}  // namespace toolkit
