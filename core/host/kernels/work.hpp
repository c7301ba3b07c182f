// Threads and scratch memory for the kernels.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include <c10/core/Allocator.h>

#include "host/base/rounding.hpp"

namespace toolkit::kernels {

/// The size of the fewest equal pieces of `count` that are no larger than `limit`.
inline int64_t even_piece(int64_t count, int64_t limit) {
  return divide_up(count, divide_up(count, limit));
}

struct Range {
  int64_t begin, end;
  int64_t size() const { return end - begin; }
};

/// One of `shares` nearly equal parts of [0, count).
inline Range share_of(int64_t count, int64_t index, int64_t shares) {
  return {count * index / shares, count * (index + 1) / shares};
}

/// [0, count) in pieces of `step`, and then the rest.
inline std::vector<Range> pieces_of(int64_t count, int64_t step) {
  std::vector<Range> pieces;
  for (int64_t first = 0; first < count; first += step)
    pieces.push_back({first, std::min(first + step, count)});
  return pieces;
}

/// At least `floats`, and an odd number of cache lines, so that rows this far apart do not compete
/// for the same places in a cache.
inline int64_t cache_friendly(int64_t floats) { return (divide_up(floats, 16) | 1) * 16; }

/// Uninitialised floats, aligned to a cache line.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(int64_t size);
  static Buffer zeros(int64_t size);
  float* data() const { return static_cast<float*>(data_.get()); }
  int64_t size() const { return size_; }

 private:
  c10::DataPtr data_;
  int64_t size_ = 0;
};

/// One thread's source of task numbers. It first has a stretch of its own, in order, so that it
/// mostly reads what it wrote in the operation before. Then it takes the others' from their ends.
class Tasks {
 public:
  /// What is left of one thread's stretch.
  struct alignas(64) Share {
    struct Left {
      int32_t begin, end;
    };
    alignas(sizeof(Left)) std::atomic<Left> left;
  };

  Tasks(std::span<Share> shares, size_t own) : shares_(shares), own_(own) {}
  std::optional<int64_t> take();

 private:
  std::span<Share> shares_;
  size_t own_;
};

int64_t thread_count();

/// Runs `worker` once on each of LibTorch's threads, to take tasks until none is left. No result
/// may depend on which thread took which.
void share_out(int64_t tasks, const std::function<void(Tasks&)>& worker);

/// For tasks that need no scratch memory of their thread's.
void for_each_task(int64_t tasks, const std::function<void(int64_t)>& body);

/// Shares out `rows` of `columns` numbers, in one range for each thread unless they are few.
void for_each_range(int64_t rows, int64_t columns, const std::function<void(Range)>& body);

}  // namespace toolkit::kernels
