// Memory for large tensors on the CPU. Every pass asks for the same ones, so it pays to keep their
// pages. In malloc's heap, though, small blocks settle in the gaps that large ones leave, and the
// heap grows to twice what is in use.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>

namespace toolkit {

/// The room for a tensor among others. Sizes are often powers of two, and without padding an input
/// and its output would contend for the same sets of the processor's cache.
int64_t padded_block_bytes(int64_t bytes);

/// One range of addresses, in huge pages where the system has them. Thread-safe.
class TensorHeap {
 public:
  /// Takes addresses only. Memory is taken as blocks first reach it, and is kept.
  explicit TensorHeap(int64_t capacity);
  TensorHeap(const TensorHeap&) = delete;
  TensorHeap& operator=(const TensorHeap&) = delete;
  ~TensorHeap();

  /// The first gap that fits, aligned to 64 bytes. Null if there is no room.
  void* allocate(int64_t bytes);
  /// False if the block is not from this heap.
  bool release(void* block);
  int64_t used_bytes() const;

 private:
  bool grow_to(int64_t end);

  int64_t capacity_;
  std::byte* start_;
  mutable std::mutex mutex_;
  int64_t committed_ = 0;
  /// Sizes by offset. No two gaps touch.
  std::map<int64_t, int64_t> blocks_;
  std::map<int64_t, int64_t> gaps_;
};

/// Has LibTorch take large tensors from such a heap. It holds for the whole process, so this is
/// for the commands, and not for libtoolkit.
void use_tensor_heap(int64_t capacity);
/// What those tensors take now.
int64_t tensor_heap_bytes();

}  // namespace toolkit
