#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "host/record/record.hpp"
#include "host/record/scratch_file.hpp"

namespace toolkit {

/// Keeps samples until its memory is used up, and evicts none: an epoch visits each sample once, in
/// a new order, so those that are kept are as likely to be wanted as any. With `spills`, further
/// ones are kept on the disk, and mapped. Thread-safe.
class SampleCache {
 public:
  SampleCache(int64_t capacity_bytes, bool spills) : capacity_(capacity_bytes), spills_(spills) {}

  /// Empty if they are not kept.
  std::vector<Record> find(int64_t index) const;
  void offer(int64_t index, std::vector<Record> samples);
  /// Not beside any other call.
  void clear();

 private:
  /// Moves their large tensors to the disk, and returns whether there was room.
  bool spill(std::vector<Record>& samples);

  int64_t capacity_;
  bool spills_;
  mutable std::mutex mutex_;
  int64_t used_ = 0;
  std::map<int64_t, std::vector<Record>> kept_;
  std::optional<ScratchFile> file_;
  int64_t mappings_ = 0;
};

}  // namespace toolkit
