#include "host/data/cache.hpp"

namespace toolkit {
namespace {

/// A tensor below this is not worth a mapping.
constexpr size_t kLeastMappedBytes = 1 << 16;
/// Linux gives a process 65,530, and its allocator needs some.
constexpr int64_t kMostMappings = 40'000;

}  // namespace

std::vector<Record> SampleCache::find(int64_t index) const {
  const std::lock_guard lock(mutex_);
  const auto found = kept_.find(index);
  return found == kept_.end() ? std::vector<Record>() : found->second;
}

void SampleCache::offer(int64_t index, std::vector<Record> samples) {
  int64_t bytes = 1;  // So that a capacity of 0 keeps nothing.
  for (const Record& sample : samples) bytes += sample.bytes();
  std::unique_lock lock(mutex_);
  if (kept_.contains(index)) return;
  if (used_ + bytes <= capacity_) {
    used_ += bytes;
  } else {
    lock.unlock();
    if (!spills_ || capacity_ == 0 || !spill(samples)) return;
    lock.lock();
  }
  kept_.emplace(index, std::move(samples));
}

bool SampleCache::spill(std::vector<Record>& samples) {
  bool is_any_mapped = false;
  for (Record& sample : samples) {
    for (Field& field : sample.fields) {
      if (field.tensor.nbytes() < kLeastMappedBytes) continue;
      std::unique_lock lock(mutex_);
      if (++mappings_ > kMostMappings) return false;
      const at::Tensor mapped = (file_ ? *file_ : file_.emplace())
                                    .zeros(field.tensor.sizes(), field.tensor.scalar_type());
      lock.unlock();
      if (!mapped.defined()) return false;
      field.tensor = mapped.copy_(field.tensor);
      ScratchFile::page_out(mapped);
      is_any_mapped = true;
    }
  }
  return is_any_mapped;
}

void SampleCache::clear() {
  kept_.clear();
  file_.reset();
  used_ = mappings_ = 0;
}

}  // namespace toolkit
