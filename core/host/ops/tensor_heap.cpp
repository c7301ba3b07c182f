#include "host/ops/tensor_heap.hpp"

#include <algorithm>

#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/alloc_cpu.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "host/base/rounding.hpp"

namespace toolkit {
namespace {

constexpr size_t kLeastHeapBytes = size_t{1} << 20;
constexpr int64_t kGrowthBytes = int64_t{32} << 20;

/// Never destroyed, since tensors may outlive main.
TensorHeap* process_heap = nullptr;

struct HeapAllocator final : c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override {
    void* data =
        bytes >= kLeastHeapBytes ? process_heap->allocate(static_cast<int64_t>(bytes)) : nullptr;
    if (data == nullptr) data = c10::alloc_cpu(bytes);
    return {data, data, raw_deleter(), c10::kCPU};
  }
  c10::DeleterFnPtr raw_deleter() const override {
    return [](void* data) {
      if (!process_heap->release(data)) c10::free_cpu(data);
    };
  }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
};

}  // namespace

int64_t padded_block_bytes(int64_t bytes) { return round_up(bytes, 64) + int64_t{17} * 64; }

TensorHeap::TensorHeap(int64_t capacity)
    : capacity_(round_up(capacity, kGrowthBytes)),
      start_(static_cast<std::byte*>(
          ::mmap(nullptr, capacity_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
  if (start_ == MAP_FAILED) capacity_ = 0;
  if (capacity_ > 0) ::madvise(start_, capacity_, MADV_HUGEPAGE);
  gaps_.emplace(0, capacity_);
}

TensorHeap::~TensorHeap() {
  if (capacity_ > 0) ::munmap(start_, capacity_);
}

void* TensorHeap::allocate(int64_t bytes) {
  if (bytes < 0 || bytes > capacity_) return nullptr;
  const int64_t size = padded_block_bytes(bytes);
  const std::lock_guard lock(mutex_);
  const auto gap = std::ranges::find_if(gaps_, [&](const auto& one) { return one.second >= size; });
  if (gap == gaps_.end()) return nullptr;
  const auto [offset, room] = *gap;
  if (offset + size > committed_ && !grow_to(offset + size)) return nullptr;
  gaps_.erase(gap);
  if (room > size) gaps_.emplace(offset + size, room - size);
  blocks_.emplace(offset, size);
  return start_ + offset;
}

bool TensorHeap::release(void* block) {
  const int64_t offset = reinterpret_cast<intptr_t>(block) - reinterpret_cast<intptr_t>(start_);
  if (offset < 0 || offset >= capacity_) return false;
  const std::lock_guard lock(mutex_);
  const auto gap = gaps_.insert(blocks_.extract(offset)).position;
  const auto join_next = [&](auto one) {
    if (const auto next = gaps_.extract(one->first + one->second)) one->second += next.mapped();
  };
  join_next(gap);
  if (gap != gaps_.begin()) join_next(std::prev(gap));
  return true;
}

int64_t TensorHeap::used_bytes() const {
  const std::lock_guard lock(mutex_);
  int64_t used = 0;
  for (const auto& [offset, size] : blocks_) used += size;
  return used;
}

bool TensorHeap::grow_to(int64_t end) {
  end = round_up(end, kGrowthBytes);
  if (::mprotect(start_ + committed_, end - committed_, PROT_READ | PROT_WRITE) != 0) return false;
  committed_ = end;
  // What malloc has kept, as after reading a scan, is of no use to this heap.
  ::malloc_trim(0);
  return true;
}

void use_tensor_heap(int64_t capacity) {
  // Under `ulimit -v`, the unused addresses would count.
  if (rlimit limit{}; ::getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY)
    return;
  process_heap = new TensorHeap(capacity);
  c10::SetCPUAllocator(new HeapAllocator, /*priority=*/1);
}

int64_t tensor_heap_bytes() { return process_heap != nullptr ? process_heap->used_bytes() : 0; }

}  // namespace toolkit
